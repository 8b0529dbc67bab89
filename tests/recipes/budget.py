"""A recipe's own study, with its models cut down to run in seconds."""

from periop.study.loading import load_study
from tests.models.samples import QUICK


def on_a_small_budget(recipe, data, **keys):
    models = []
    for entry in load_study({"recipe": recipe, "data": data}).models:
        model = entry.model_dump(mode="json")
        model["settings"] |= QUICK[entry.kind]
        if entry.tune:
            model["tune"] |= {"trials": 1, "folds": 2}
            model["tune"]["space"] |= {"layers": [3], "width": [32], "learning_rate": [0.1]}
        models.append(model)
    return {"recipe": recipe, "data": data, "models": models} | keys
