case_id: {kind: identifier, label: the case, required: true}
time: {kind: time, label: when it was given or its rate was set, required: true}
drug: {kind: name, label: "the drug, fluid or loss", required: true}
dose: {kind: number, label: the amount or rate, required: true}
unit: {kind: text, label: the dose's unit, required: true}
stop: {kind: time, label: when it ended}
