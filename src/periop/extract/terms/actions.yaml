# What the action or status beside a dose or an event says. A longer text, such as
# `Held: low pressure`, is read by the phrases in it.
not_given:
  ["no", "n", "not", "false", "f", "0", none, never, absent, negative, refused, declined, missed,
   omitted, skipped, withheld, cancelled, canceled, cancel, in error, erroneous, deleted, void,
   voided, invalid, rewritten, wasted, returned, due, pending, planned, ordered, scheduled,
   preparation, unhold, not stopped, not removed]
held: [hold, on hold, paused, pause, suspended, interrupted, "off"]
stopped:
  [stop, discontinued, discontinue, dc, dcd, d/c, d/c'd, ended, end, finished, finished running,
   infusion complete, infusion completed, removed, weaned off, turned off]
# The infusion goes on. An amount beside these was charted before, and is not given again.
checked: [verify, verified, rate check, handoff, hand off, continued, continue, unchanged, no change,
  reconciliation]
given:
  ["yes", "y", "true", "t", "1", administered, done, performed, present, positive, occurred,
   completed, complete, final, confirmed, in progress, active, running, infusing, "on", start,
   started, begin, new bag, new syringe, restart, restarted, resume, resumed, change, changed,
   titrated, increased, decreased, bolus, push, applied, infused, transfused, recorded, charted]
unknown: [unk, not known, not recorded, not documented, not assessed, unsure, error]
