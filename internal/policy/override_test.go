package policy_test

import "testing"

func TestOverridesApplyInOrder(t *testing.T) {
	p := mustLoad(t, shop,
		override("endpoint/*/ttl", `{"fresh": "1h", "jitter": 0.5}`),
		override("endpoint/product/ttl", `{"jitter": "0.2"}`),
		override("endpoint/*/sample", `{"enabled": false, "value": null}`),
		override("endpoint/stock/breaker", `{"force": "open"}`),
		override("endpoint/*", `{"mode": "cache_only"}`),
		override("origin/catalog/breaker", `{"min_calls": null}`),
		override("store", `{"enabled": false}`))
	product, stock := p.Endpoints[0], p.Endpoints[1]

	equal(t, settingOf(t, product, "ttl", "fresh"), `"1h"`)
	equal(t, settingOf(t, product, "ttl", "jitter"), "0.2")
	equal(t, settingOf(t, product, "sample", "text"), `"one\ntwo\n"`)
	equal(t, settingOf(t, product, "sample", "value"), "null")
	equal(t, blockOf(t, product, "sample").Enabled, false)
	equal(t, product.Mode, "cache_only")
	equal(t, product.Idempotent, true)

	equal(t, len(stock.Blocks), 2) // a named target adds its block, and "*" does not
	equal(t, *blockOf(t, stock, "breaker").Module.(*breaker), breaker{MinCalls: 20, Force: "open"})
	equal(t, blockOf(t, stock, "ttl").Enabled, false)

	equal(t, settingOf(t, p.Origins[0], "breaker", "min_calls"), "20")
	equal(t, p.Stores[0].Enabled, false)
}

func TestAnOverrideIsValidatedLikeTheFile(t *testing.T) {
	for _, c := range []struct{ target, settings, want string }{
		{"endpoint/prodcut/ttl", `{}`, `override: unknown endpoint "prodcut"; did you mean "product"?`},
		{"endpoint/product/tll", `{}`, `override: endpoint "product": unknown block "tll"; did you mean "ttl"?`},
		{"endpoint/product/ttl", `{"frsh": "1m"}`, `override: endpoint "product": ttl: unknown setting "frsh"; did you mean "fresh"?`},
		{"endpoint/product/ttl", `{"jitter": 2}`, `override: endpoint "product": ttl: jitter must be below 1`},
		{"endpoint/product/ttl", `{"jitter": 1e999999999}`, `jitter must be a number`},
		{"endpoint/product/ttl", `{"fresh": null}`, `fresh is required`},
		{"endpoint/*/ttl", `{"fresh": 300}`, `write fresh = "300s"`},
		{"endpoint/stock/ttl", `{"enabled": true}`, `fresh is required`},
		{"endpoint/product/sample", `{"key": "hunter2"}`, `key is a secret, and cannot be overridden`},
		{"endpoint/product/sample", `{"keys": [1]}`, `keys is a secret`},
		{"endpoint/*/breaker", `{}`, `override: no endpoint has a breaker block`},
		{"endpoint/product", `{"idempotent": false}`, `only "mode" can`},
		{"endpoint/product", `{"mode": "bypas"}`, `did you mean "bypass"?`},
		{"origin/catalog/ttl", `{}`, `belongs in an endpoint`},
		{"origin/catalog", `{"mode": "bypass"}`, `name one of its blocks`},
		{"store", `{"prefix": "other"}`, `only "enabled" can`},
		{"store/queue", `{"enabled": true}`, `only the store without a name`},
		{"endpoints/product", `{}`, `did you mean "endpoint"?`},
	} {
		t.Run(c.target+c.settings, func(t *testing.T) {
			_, err := load(shop, override(c.target, c.settings))
			wantProblems(t, err, c.want)
		})
	}
	_, err := load("", override("store", `{"enabled": false}`))
	wantProblems(t, err, "no store")
}
