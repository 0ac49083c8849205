package seawall_test

import (
	"context"
	"encoding/json"
	"maps"
	"sync"
	"testing"
	"time"

	"github.com/seawall/seawall"
)

type product struct {
	Name  string
	Price int
}

func loadProduct(context.Context, int) (product, error) { return product{"tea", 3}, nil }

func TestBindRefusesWhatCannotWork(t *testing.T) {
	client := open(t, named("product", minute)+
		named("misspelt", `fallback { value = { namr = "x" } }`)+
		named("mistyped", `fallback { value = [1] }`)+
		named("tagged", minute, `tags { add = ["shop:{shop}"] }`))

	_, err := seawall.Bind(client, "prodcut", loadProduct)
	wantText(t, err, `no endpoint "prodcut"`, `did you mean "product"`)
	_, err = seawall.Bind(client, "misspelt", loadProduct)
	wantText(t, err, "policy.hcl:5:", "namr", "product")
	_, err = seawall.Bind(client, "mistyped", loadProduct)
	wantText(t, err, "does not fit")
	_, err = seawall.Bind[float64, int](client, "product", nil)
	wantText(t, err, "float64")
	_, err = seawall.Bind[struct{ ID int }, int](client, "tagged", nil)
	wantText(t, err, "{shop}", "not a field")
	_, err = seawall.Bind(client, "product", loadProduct, seawall.WithCopy(func(s string) string { return s }))
	wantText(t, err, "WithCopy is not for")
}

func TestAReloadMustFitWhatIsBound(t *testing.T) {
	client, reload := openFile(t, endpoint(minute))
	ep := bind(t, client, "e", loadProduct)
	wantText(t, reload(named("other")), "the running program is bound to it")
	wantText(t, reload(endpoint(`fallback { value = 1 }`)), "does not fit")
	_, err := ep.Get(t.Context(), 1)
	must(t, err)
}

func TestALoaderForOneCall(t *testing.T) {
	ep := bind[string, string](t, open(t, endpoint(minute)), "e", nil)
	wantText(t, fetch(t.Context(), ep, "k").err, "without a loader")
	wantText(t, fetch(t.Context(), ep, "k", seawall.WithLoader(loadProduct)).err, "WithLoader was given")
	fetch(t.Context(), ep, "k", seawall.WithLoader(newOrigin().load)).is(t, "k v1", seawall.SourceOrigin)
	fetch(t.Context(), ep, "k").is(t, "k v1", seawall.SourceMemory)
}

func TestAStructKeyIsAVersionedKey(t *testing.T) {
	type revision struct {
		ID        int
		UpdatedAt time.Time
	}
	client := open(t, endpoint(minute, policyTags))
	loads := 0
	ep := bind(t, client, "e", func(context.Context, revision) (int, error) { loads++; return loads, nil })
	get := func(at time.Time) int {
		v, err := ep.Get(t.Context(), revision{7, at})
		must(t, err)
		return v
	}
	at := time.Now()
	equal(t, "first", get(at), 1)
	equal(t, "the same instant elsewhere", get(at.In(time.FixedZone("east", 3600))), 1)
	equal(t, "a later revision", get(at.Add(time.Second)), 2)
	must(t, client.InvalidateTags(t.Context(), "item:7"))
	equal(t, "after its tag was invalidated", get(at), 3)
}

func TestCopyOnReadLetsCallersEditTheirValues(t *testing.T) {
	for _, opt := range []seawall.BindOption{seawall.CopyOnRead(), seawall.WithCopy(maps.Clone[map[string]int])} {
		ep := bind(t, open(t, endpoint(minute)), "e", func(context.Context, int) (map[string]int, error) {
			return map[string]int{"n": 1}, nil
		}, opt)
		var wg sync.WaitGroup
		for range 20 {
			wg.Go(func() {
				m, err := ep.Get(t.Context(), 1)
				wantErr(t, err, nil)
				equal(t, "value", m["n"], 1)
				m["n"]++
			})
		}
		wg.Wait()
	}
}

func TestANilValueIsAValue(t *testing.T) {
	ep := bind(t, open(t, endpoint(minute)), "e", func(context.Context, int) (any, error) { return nil, nil })
	for _, want := range []seawall.Source{seawall.SourceOrigin, seawall.SourceMemory} {
		v, info, err := ep.Fetch(t.Context(), 1)
		must(t, err)
		equal(t, "value", v, nil)
		equal(t, "source", info.Source, want)
	}
}

func TestDoRetriesOnlyAnIdempotentEndpoint(t *testing.T) {
	const retry = `retry {{ max_attempts = 3; backoff = "1ms" }}`
	client := open(t, named("charge", retry)+named("ping", retry, `idempotent = true`))
	for name, want := range map[string]int{"charge": 1, "ping": 3} {
		calls := 0
		wantErr(t, client.Do(t.Context(), name, func(context.Context) error { calls++; return errDown }), errDown)
		equal(t, name, calls, want)
	}
	wantText(t, client.Do(t.Context(), "chrage", nil), `did you mean "charge"`)
}

func TestASourceSurvivesJSON(t *testing.T) {
	for source := range seawall.SourceFallback + 1 {
		data, err := json.Marshal(source)
		must(t, err)
		var back seawall.Source
		must(t, json.Unmarshal(data, &back))
		equal(t, string(data), back, source)
	}
	wantText(t, new(seawall.Source).UnmarshalText([]byte("disk")), `"disk"`)
}
