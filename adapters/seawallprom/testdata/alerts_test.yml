# For `promtool test rules`. Counters rise by the amount shown each minute.
rule_files: [../alerts.yml]
tests:
  - name: a healthy fleet, with stale answers by choice and an uncached endpoint
    interval: 1m
    input_series:
      - { series: 'seawall_answers_total{job="shop",endpoint="product",source="memory"}', values: 0+600x60 }
      - { series: 'seawall_answers_total{job="shop",endpoint="product",source="stale"}', values: 0+300x60 }
      - { series: 'seawall_degraded_seconds{job="shop",endpoint="product"}', values: 0x60 }
      - { series: 'seawall_endpoint_cached{job="shop",endpoint="product"}', values: 1x60 }
      - { series: 'seawall_answers_total{job="shop",endpoint="charge",source="memory"}', values: 0x60 }
      - { series: 'seawall_answers_total{job="shop",endpoint="charge",source="origin"}', values: 0+600x60 }
      - { series: 'seawall_endpoint_cached{job="shop",endpoint="charge"}', values: 0x60 }
      - { series: 'seawall_store_up{job="shop"}', values: 1x60 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 1h, exp_samples: [] }

  - name: everything is wrong
    interval: 1m
    input_series:
      - { series: 'seawall_answers_total{job="shop",endpoint="product",source="stale"}', values: 0+300x60 }
      - { series: 'seawall_answers_total{job="shop",endpoint="product",source="fallback"}', values: 0+600x60 }
      - { series: 'seawall_answers_total{job="shop",endpoint="product",source="error"}', values: 0+300x60 }
      - { series: 'seawall_degraded_seconds{job="shop",endpoint="product"}', values: 0+60x60 }
      - { series: 'seawall_endpoint_cached{job="shop",endpoint="product"}', values: 1x60 }
      - { series: 'seawall_store_up{job="shop"}', values: 0x60 }
      - { series: 'seawall_module_trouble{job="shop",origin="catalog",module="breaker"}', values: 1x60 }
      - { series: 'seawall_origin_demand_total{job="shop",instance="a",origin="catalog"}', values: 0+36000x60 }
      - { series: 'seawall_origin_demand_total{job="shop",instance="b",origin="catalog"}', values: 0+36000x60 }
      - { series: 'seawall_origin_share_per_second{job="shop",instance="a",origin="catalog"}', values: 400x60 }
      - { series: 'seawall_origin_share_per_second{job="shop",instance="b",origin="catalog"}', values: 400x60 }
    promql_expr_test:
      - { expr: 'count(ALERTS{alertstate="firing"})', eval_time: 1h, exp_samples: [{ labels: "{}", value: 7 }] }
    alert_rule_test:
      - alertname: SeawallDemandNearCeiling
        eval_time: 1h
        exp_alerts:
          - exp_labels: { job: shop, origin: catalog, severity: warning }
            exp_annotations:
              summary: Demand on catalog is 150% of its ceiling
              description: Add capacity to the origin and raise its rate_limit, or cache for longer.
      - alertname: SeawallModuleTrouble
        eval_time: 1h
        exp_alerts:
          - exp_labels: { job: shop, origin: catalog, module: breaker, severity: warning }
            exp_annotations:
              summary: breaker of catalog reports a trouble on 1 of the instances
              description: Run seawall status to see what it is.
