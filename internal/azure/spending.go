package azure

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	"holdfast/internal/fleet"
)

// Bucket is one of the limits that Azure puts on the calls in a subscription.
type Bucket string

// Resource Manager's buckets, and Compute's for scale sets and for virtual machines.
const (
	Reads     Bucket = "reads"
	Writes    Bucket = "writes"
	SetReads  Bucket = "scale set reads"
	SetLists  Bucket = "scale set lists"
	SetWrites Bucket = "scale set writes"

	MachineReads  Bucket = "virtual machine reads"
	MachineLists  Bucket = "virtual machine lists"
	MachineWrites Bucket = "virtual machine writes"
)

// Spent is what one call took from a subscription's buckets.
type Spent struct {
	Subscription string
	// Compute is the bucket of Compute's that it took from, if any.
	Compute Bucket
	// Remaining is what Resource Manager says is left in its own.
	Remaining map[Bucket]int
}

type spendingKey struct{}

// WatchSpending returns a context whose calls to Resource Manager are each reported.
func WatchSpending(ctx context.Context, note func(Spent)) context.Context {
	return context.WithValue(ctx, spendingKey{}, note)
}

func reportSpending(request *http.Request, response *http.Response) {
	note, watched := request.Context().Value(spendingKey{}).(func(Spent))
	id, rest, isID := fleet.SplitID(request.URL.Path)
	if !watched || !isID {
		return
	}
	spent := Spent{
		Subscription: id.Subscription,
		Compute:      computeBucket(request.Method, id, rest),
		Remaining:    map[Bucket]int{},
	}
	// Deletes have a bucket of their own, which is like that of writes.
	for header, bucket := range map[string]Bucket{"Reads": Reads, "Writes": Writes, "Deletes": Writes} {
		n, err := strconv.Atoi(response.Header.Get("X-Ms-Ratelimit-Remaining-Subscription-" + header))
		if err == nil && n >= 0 {
			spent.Remaining[bucket] = n
		}
	}
	note(spent)
}

// computeBucket is the bucket that a call takes from, if any. rest is the path after the id.
func computeBucket(method string, id fleet.ID, rest []string) Bucket {
	below := strings.ToLower(strings.Join(rest, "/"))
	machines := strings.ToLower("providers/" + virtualMachines)
	onMachine := strings.HasPrefix(below, machines+"/")
	switch {
	case id.IsScaleSet() && method != http.MethodGet:
		return SetWrites
	case id.IsScaleSet() && (below == "" || below == "rollingupgrades/latest"):
		return SetReads
	case id.IsScaleSet() && below == "virtualmachines", strings.EqualFold(below, "providers/"+scaleSets):
		return SetLists
	case below == machines:
		return MachineLists
	case onMachine && method != http.MethodGet:
		return MachineWrites
	case onMachine:
		return MachineReads
	}
	return ""
}

// Pacer waits until a subscription can take one more read.
type Pacer func(ctx context.Context, subscription string) error

type pacerKey struct{}

// WithPacer returns a context in which a long run of reads asks the pacer before each.
func WithPacer(ctx context.Context, pacer Pacer) context.Context {
	return context.WithValue(ctx, pacerKey{}, pacer)
}

func pace(ctx context.Context, subscription string) error {
	if pacer, ok := ctx.Value(pacerKey{}).(Pacer); ok {
		return pacer(ctx, subscription)
	}
	return nil
}
