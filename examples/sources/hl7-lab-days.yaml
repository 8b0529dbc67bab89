# Death within a week, each day from laboratory results alone, from a folder of HL7 v2 messages.
data: messages/
source: hl7
timezone: Europe/London
followed_until: 2024-12-31    # the last day on which a death would have reached the feed
predict_at: lab_day
outcomes:
  death7: {kind: death, within: 7d}
predictors: [age, sex]
