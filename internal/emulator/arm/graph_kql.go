package arm

import (
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// kql is a query of the one form that the local Azure runs. Each step after the first may be left out.
//
//	resources
//	| where type in~ ('TYPE', …)
//	| project NAME = EXPRESSION, …
//	| summarize NAME = make_list(EXPRESSION) by NAME = EXPRESSION
//	| order by NAME asc
//
// An expression is a string, a column with a path of members, or a call of tolower, extract or pack.
type kql struct {
	types     []string
	project   []kqlColumn
	list, key *kqlColumn
	order     string
}

type kqlExpression func(row object) any

type kqlColumn struct {
	name  string
	value kqlExpression
}

func (q *kql) run(table iter.Seq[object]) []object {
	var rows []object
	groups := map[string]object{}
	for row := range table {
		if !slices.Contains(q.types, text(row, "type")) {
			continue
		}
		if q.project != nil {
			projected := object{}
			for _, column := range q.project {
				projected[column.name] = column.value(row)
			}
			row = projected
		}
		if q.list == nil {
			rows = append(rows, row)
			continue
		}
		key, _ := q.key.value(row).(string)
		if groups[key] == nil {
			groups[key] = object{q.key.name: key, q.list.name: []any{}}
			rows = append(rows, groups[key])
		}
		// A list of rows that were not sorted has no order.
		groups[key][q.list.name] = slices.Insert(groups[key][q.list.name].([]any), 0, q.list.value(row))
	}
	if q.order != "" {
		slices.SortStableFunc(rows, func(a, b object) int {
			return strings.Compare(text(a, q.order), text(b, q.order))
		})
	}
	return rows
}

var (
	kqlToken = regexp.MustCompile(`'[^'\\\n]*'|in~|[\w.]+|\S`)
	kqlName  = regexp.MustCompile(`^[A-Za-z_]\w*(\.\w+)*$`)
)

// kqlParser keeps its first fault, and reads nothing after it.
type kqlParser struct {
	tokens  []string
	columns []string // that the step before has left
	fault   error
}

func parseKQL(query string) (*kql, error) {
	p := &kqlParser{tokens: kqlToken.FindAllString(query, -1), columns: []string{"id", "name", "type", "properties"}}
	q := &kql{}
	p.expect("resources", "|", "where", "type", "in~", "(")
	p.commas(func() {
		kind := strings.ToLower(p.literal())
		if !containsFold(graphTypes, kind) {
			p.fail("there are no rows of the type '%s'", kind)
		}
		q.types = append(q.types, kind)
	})
	p.expect(")")
	if p.take("|", "project") {
		var names []string
		p.commas(func() {
			column := p.column()
			q.project = append(q.project, column)
			names = append(names, column.name)
		})
		p.columns = names
	}
	if p.take("|", "summarize") {
		q.list = &kqlColumn{name: p.next()}
		p.expect("=", "make_list", "(")
		q.list.value = p.expression()
		p.expect(")", "by")
		q.key = new(p.column())
		p.columns = []string{q.list.name, q.key.name}
	}
	if p.take("|", "order", "by") {
		q.order = p.known(p.next())
		p.expect("asc")
	}
	if len(p.tokens) > 0 {
		p.fail("'%s' is not understood", strings.Join(p.tokens[:min(len(p.tokens), 3)], " "))
	}
	return q, p.fault
}

func (p *kqlParser) fail(format string, args ...any) {
	if p.fault == nil {
		p.fault, p.tokens = fmt.Errorf(format, args...), nil
	}
}

func (p *kqlParser) next() string {
	if len(p.tokens) == 0 {
		p.fail("the query ends early")
		return ""
	}
	token := p.tokens[0]
	p.tokens = p.tokens[1:]
	return token
}

func (p *kqlParser) take(tokens ...string) bool {
	if len(p.tokens) < len(tokens) || !slices.Equal(p.tokens[:len(tokens)], tokens) {
		return false
	}
	p.tokens = p.tokens[len(tokens):]
	return true
}

func (p *kqlParser) expect(tokens ...string) {
	if !p.take(tokens...) {
		p.fail("'%s' was expected", strings.Join(tokens, " "))
	}
}

func (p *kqlParser) commas(item func()) {
	for more := true; more; more = p.take(",") {
		item()
	}
}

func (p *kqlParser) literal() string {
	token := p.next()
	if len(token) < 2 || token[0] != '\'' {
		p.fail("a string was expected, not %s", token)
	}
	return strings.Trim(token, "'")
}

func (p *kqlParser) known(column string) string {
	if !slices.Contains(p.columns, column) {
		p.fail("there is no column '%s'", column)
	}
	return column
}

func (p *kqlParser) column() kqlColumn {
	name := p.next()
	p.expect("=")
	return kqlColumn{name, p.expression()}
}

func (p *kqlParser) expression() kqlExpression {
	if len(p.tokens) > 0 && p.tokens[0][0] == '\'' {
		literal := p.literal()
		return func(object) any { return literal }
	}
	name := p.next()
	if !kqlName.MatchString(name) {
		p.fail("'%s' is not understood", name)
	}
	if p.take("(") {
		call := p.call(name)
		p.expect(")")
		return call
	}
	path := strings.Split(name, ".")
	p.known(path[0])
	return func(row object) any { return dig(row, path[:len(path)-1]...)[path[len(path)-1]] }
}

func (p *kqlParser) call(function string) kqlExpression {
	switch function {
	case "tolower":
		argument := p.expression()
		return func(row object) any {
			s, _ := argument(row).(string)
			return strings.ToLower(s)
		}
	case "extract":
		return p.extract()
	case "pack":
		var members []kqlColumn
		p.commas(func() {
			name := p.literal()
			p.expect(",")
			members = append(members, kqlColumn{name, p.expression()})
		})
		return func(row object) any {
			bag := make(object, len(members))
			for _, member := range members {
				bag[member.name] = member.value(row)
			}
			return bag
		}
	}
	p.fail("the function '%s' is not known", function)
	return nil
}

func (p *kqlParser) extract() kqlExpression {
	pattern, badPattern := regexp.Compile(p.literal())
	p.expect(",")
	group, badGroup := strconv.Atoi(p.next())
	p.expect(",")
	source := p.expression()
	if badPattern != nil || badGroup != nil || group > pattern.NumSubexp() {
		p.fail("extract needs a pattern, and the number of one of its groups")
	}
	return func(row object) any {
		s, _ := source(row).(string)
		if found := pattern.FindStringSubmatch(s); found != nil {
			return found[group]
		}
		return ""
	}
}
