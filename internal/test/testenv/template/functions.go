package template

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

func (s scope) call(name string, unworked []expression) any {
	switch name {
	case "if":
		if as[bool](s.t, unworked[0](s)) {
			return unworked[1](s)
		}
		return unworked[2](s)
	case "lambda":
		return func(item any) any { return unworked[1](s.with(as[string](s.t, unworked[0](s)), item)) }
	}
	args := array{}
	for _, arg := range unworked {
		args = append(args, arg(s))
	}
	for _, family := range []func(string, array) (any, bool){s.lookUp, s.identifier, s.logic, s.text, s.collection} {
		if value, known := family(name, args); known {
			return value
		}
	}
	s.t.Fatalf("the function %s is not known here", name)
	return nil
}

func words(args array) (list []string) {
	for _, arg := range args {
		switch arg := arg.(type) {
		case string:
			list = append(list, arg)
		case array, object:
			list = append(list, "") // no function takes one as a word
		default:
			list = append(list, fmt.Sprint(arg))
		}
	}
	return list
}

func (s scope) lookUp(name string, args array) (any, bool) {
	key := strings.Join(words(args), "")
	switch name {
	case "parameters":
		if value, given := s.given[key]; given {
			return value, true
		}
		return s.value(s.declared(name, key, "defaultValue")), true
	case "variables":
		if _, known := s.variables[key]; !known {
			s.variables[key] = s.value(s.declared(name, key))
		}
		return s.variables[key], true
	case "copyIndex", "lambdaVariables":
		return s.bound[key], true
	case "reference":
		return s.reference(as[string](s.t, args[0])), true
	case "subscription":
		return object{"id": "/subscriptions/" + s.subscription, "subscriptionId": s.subscription}, true
	case "managementGroup":
		return object{"id": s.id(), "name": s.managementGroup}, true
	case "resourceGroup":
		return object{"id": s.id(), "name": s.group}, true
	case "deployment":
		return object{"location": "region"}, true
	case "environment":
		return object{"name": s.cloud.Name}, true
	}
	return nil, false
}

func (s scope) declared(path ...string) any {
	e := constant(s.template)
	for _, key := range path {
		e = member(e, constant(key))
	}
	return e(s)
}

func (s scope) identifier(name string, args array) (any, bool) {
	parts := words(args)
	switch name {
	case "guid":
		return guid(strings.Join(parts, "-")), true
	case "uniqueString":
		return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(parts, "-"))))[:13], true
	case "resourceId":
		return resourceID(s.id(), parts), true
	case "tenantResourceId":
		return resourceID("", parts), true
	case "extensionResourceId":
		return resourceID(parts[0], parts[1:]), true
	case "subscriptionResourceId":
		if !strings.Contains(parts[0], "/") {
			return resourceID("/subscriptions/"+parts[0], parts[1:]), true
		}
		return resourceID("/subscriptions/"+s.subscription, parts), true
	}
	return nil, false
}

// resourceID takes a type, and a name for each of its levels.
func resourceID(in string, parts []string) string {
	levels := strings.Split(parts[0], "/")
	id := in + "/providers/" + levels[0]
	for i, name := range parts[1:] {
		id += "/" + levels[i+1] + "/" + name
	}
	return id
}

// guid has the shape of Azure's, and like it depends only on its input.
func guid(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}

func (s scope) logic(name string, args array) (any, bool) {
	switch name {
	case "null":
		return nil, true
	case "true", "false":
		return name == "true", true
	case "not":
		return !as[bool](s.t, args[0]), true
	case "and":
		return !slices.Contains(args, any(false)), true
	case "equals":
		return reflect.DeepEqual(args[0], args[1]), true
	case "greater":
		return as[float64](s.t, args[0]) > as[float64](s.t, args[1]), true
	case "empty":
		return args[0] == nil || reflect.ValueOf(args[0]).Len() == 0, true
	}
	return nil, false
}

func (s scope) text(name string, args array) (any, bool) {
	parts := words(args)
	switch name {
	case "string":
		switch args[0].(type) {
		case array, object:
			return string(encode(s.t, args[0])), true
		}
		return parts[0], true
	case "toLower":
		return strings.ToLower(parts[0]), true
	case "format":
		pairs := []string{"{{", "{", "}}", "}"}
		for i, part := range parts[1:] {
			pairs = append(pairs, fmt.Sprintf("{%d}", i), part)
		}
		return strings.NewReplacer(pairs...).Replace(parts[0]), true
	case "startsWith":
		return strings.HasPrefix(strings.ToLower(parts[0]), strings.ToLower(parts[1])), true
	case "take":
		return parts[0][:min(len(parts[0]), int(as[float64](s.t, args[1])))], true
	case "join":
		return strings.Join(words(as[array](s.t, args[0])), parts[1]), true
	case "split":
		return Decode[array](s.t, encode(s.t, strings.Split(parts[0], parts[1]))), true
	}
	return nil, false
}

func (s scope) collection(name string, args array) (any, bool) {
	list := array{}
	switch name {
	case "createArray":
		return args, true
	case "createObject":
		fields := object{}
		for pair := range slices.Chunk(args, 2) {
			fields[as[string](s.t, pair[0])] = pair[1]
		}
		return fields, true
	case "length":
		return float64(reflect.ValueOf(args[0]).Len()), true
	case "last":
		list = as[array](s.t, args[0])
		return list[len(list)-1], true
	case "contains":
		return slices.Contains(as[array](s.t, args[0]), args[1]), true
	case "union":
		return s.union(args), true
	case "concat":
		for _, arg := range args {
			list = append(list, as[array](s.t, arg)...)
		}
	case "flatten":
		for _, inner := range as[array](s.t, args[0]) {
			list = append(list, as[array](s.t, inner)...)
		}
	case "items":
		fields := as[object](s.t, args[0])
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			list = append(list, object{"key": key, "value": fields[key]})
		}
	case "map", "filter":
		for _, item := range as[array](s.t, args[0]) {
			if result := as[func(any) any](s.t, args[1])(item); name == "map" {
				list = append(list, result)
			} else if as[bool](s.t, result) {
				list = append(list, item)
			}
		}
	default:
		return nil, false
	}
	return list, true
}

func (s scope) union(args array) any {
	if _, objects := args[0].(object); objects {
		fields := object{}
		for _, arg := range args {
			maps.Copy(fields, as[object](s.t, arg))
		}
		return fields
	}
	list := array{}
	for _, arg := range args {
		for _, item := range as[array](s.t, arg) {
			if !slices.Contains(list, item) {
				list = append(list, item)
			}
		}
	}
	return list
}
