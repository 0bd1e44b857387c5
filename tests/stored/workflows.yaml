# A run of each is left open. `bank` is a connection to the test's service.
id: pay
steps:
  - {id: pay, kind: call, tool: http.request, connection: bank, retry: {delay: 1h, max_delay: 1h},
     input: {method: POST, path: "/${ input.name }", json: {big: 1.0e+22, policy: 1234567890123456789}},
     set: {got: "${ result.body }"}}
---
id: held
steps:
  - {id: pay, kind: call, tool: http.request, connection: closed, input: {method: POST, path: /held}}
---
id: ask
business_reference: {key: "${ input.name }", parts: {region: north}, unique: true}
steps:
  - {id: ask, kind: task, due: 2 business days, timeout: 30d, escalations: [{after: 1h, remind: true}],
     set: {outcome: "${ result.outcome }"}}
---
id: approved
steps:
  - {id: pay, kind: call, tool: http.request, connection: bank, input: {method: POST, path: /approved}, approval: {}}
---
id: nap
steps:
  - {id: nap, kind: timer, duration: 1d, next: done}
  - {id: done, kind: end, output: rested}
---
id: hear
steps:
  - {id: first, kind: signal, signal: go, next: second}
  - {id: second, kind: signal, signal: more, key: "${ input.name }", set: {heard: "${ result }"}}
---
id: late
steps:
  - {id: hear, kind: signal, signal: never, timeout: 1d, on_timeout: done}
  - {id: done, kind: end, output: gave up}
---
id: fork
steps:
  - {id: split, kind: fork, next: [left, right, {to: watch, background: true}]}
  - {id: left, kind: assign, set: {left: true}, next: meet}
  - {id: right, kind: task, next: meet}
  - {id: watch, kind: timer, duration: 30d}
  - {id: meet, kind: join, set: {joined: true}}
---
id: list
steps:
  - {id: check, kind: task, each: {items: [a, b, c, d], concurrency: 1}, set: {count: "${ size(result) }"}}
---
id: parent
steps:
  - {id: child, kind: subworkflow, workflow: ask, input: {name: "${ input.name }"}, set: {got: "${ result }"}}
---
id: relay
steps:
  - {id: again, kind: continue_with, workflow: nap, delay: 1h}
---
id: spin
state: {n: 0}
steps:
  - {id: spin, kind: assign, set: {n: "${ state.n + 1 }"}, next: [{to: spin, when: state.n < 105}, {to: done}]}
  - {id: done, kind: end}
---
id: saga
steps:
  - {id: charge, kind: call, tool: http.request, connection: bank, each: {items: [1, 2], concurrency: 1},
     input: {method: POST, path: "/${ input.name }", json: {n: "${ item }"}}, compensation: refund, next: hear}
  - {id: hear, kind: signal, signal: go, next: sold_out}
  - {id: sold_out, kind: fail, code: sold_out}
  - {id: refund, kind: call, tool: http.request, connection: bank,
     input: {method: POST, path: "/${ input.name }/refund", json: "${ original.result.body }"}}
---
id: hook
triggers: [{id: arrived, kind: event, connection: source}]
steps:
  - {id: tell, kind: call, tool: webhook.send, connection: receiver, input: {type: heard, data: "${ input }"}}
---
id: daily
triggers: [{id: daily, kind: cron, cron: "0 3 * * *", catch_up: all, input: {at: "${ scheduled_at }"}}]
steps:
  - {id: done, kind: end, output: "${ input.at }"}
---
id: agent
agents:
  clerk:
    connection: model
    model: any
    instructions: Refund the order.
    tools:
      refund:
        description: Refunds the order.
        parameters: {type: object}
        tool: http.request
        connection: bank
        input: {method: POST, path: /agent}
steps:
  - {id: work, kind: agent, agent: clerk, input: Order 7, approval: {}, set: {said: "${ result }"}}
---
id: agent-pays
agents:
  clerk:
    connection: model
    model: any
    instructions: Refund the order.
    tools:
      refund:
        description: Refunds the order.
        parameters: {type: object}
        tool: http.request
        connection: bank
        input: {method: POST, path: "/${ input.name }"}
steps:
  - {id: work, kind: agent, agent: clerk, input: "${ input.name }", approval: {}, retry: {delay: 1h, max_delay: 1h},
     set: {said: "${ result }"}}
---
id: middle
steps:
  - {id: first, kind: signal, signal: go, next: done}
  - {id: done, kind: end, output: {item: "${ input.items[input.n / 2] }", half: "${ input.n / 2 }"}}
---
id: outcome-unread
steps:
  - {id: decide, kind: task, outcomes: [approve, reject], next: done}
  - {id: done, kind: end, output: decided}
---
id: one-key
steps:
  - {id: split, kind: fork, next: [left, right]}
  - {id: left, kind: assign, set: {side: left}, next: meet}
  - {id: right, kind: task, set: {side: right}, next: meet}
  - {id: meet, kind: join}
---
id: cents
steps:
  - {id: add, kind: assign, set: {sum: "${ 0.1 + 0.2 }", price: "${ input.price }"}, next: first}
  - {id: first, kind: signal, signal: go, next: pay}
  - {id: pay, kind: call, tool: http.request, connection: keyed,
     input: {method: POST, path: /cents, json: {price: "${ state.price }", fee: "${ input.fee + 0.5 }"}},
     set: {paid: "${ result.body }"}}
---
id: assess
steps:
  - id: assess
    kind: task
    form:
      type: object
      properties:
        amount: {type: number}
        note: {type: string}
        covered: {type: boolean}
        seen_at: {type: string, format: date-time}
---
id: shop
triggers: [{id: arrived, kind: event, connection: shop}]
steps:
  - {id: done, kind: end, output: "${ input }"}
