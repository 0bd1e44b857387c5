id: weekly_review
name: Weekly review
description: Asks finance each Monday morning to go through the past week's refunds.
roles: [finance]

triggers:
  - {id: monday, kind: cron, cron: "0 9 * * 1", timezone: Europe/London}

steps:
  - id: review
    kind: task
    name: Review the refunds
    title: Review last week's refunds
    due: 2 business days
