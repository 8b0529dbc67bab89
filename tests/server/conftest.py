from contextlib import ExitStack

import pytest

import periop
from periop.commands.serve import load_scorers, open_worklist
from periop.server.feed.intake import Intake
from periop.server.feed.receiver import Receiver
from periop.server.observation import Metrics
from tests.server.support import Server, answer
from tests.server.training import train


@pytest.fixture(scope="session")
def lab_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    study = {
        "data": periop.simulate(400, folder / "extract", population="laboratory"),
        "predict_at": "lab_day",
        "outcomes": {"death": {"kind": "death", "within": "30d"}},
        "predictors": ["age", "sex"],
        "thresholds": ["youden"],  # far from the risks of both the sick and the well
    }
    return train(study, folder / "lab")


@pytest.fixture(scope="session")
def surgery_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("surgery")
    study = {
        "data": periop.simulate(900, folder / "extract", population="adults"),
        "outcomes": {"aki": {"kind": "aki"}, "pulmonary": {"kind": "coded", "codes": "pulmonary"}},
        "predictors": ["age", "sex", "asa"],
        "features": ["labs", "vitals"],
    }
    return train(study, folder / "surgery")


@pytest.fixture(scope="session")
def server(surgery_model, lab_model, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server"), surgery_model, lab_model) as running:
        yield running


@pytest.fixture(scope="session")
def scorers(lab_model):
    return load_scorers([lab_model])


class Feed:
    """The feed without its sockets and threads."""

    def __init__(self, worklist):
        self.worklist, self.assessor = worklist, worklist.assessor
        self.path = self.assessor.store.path
        self.receiver = Receiver(self.assessor.store, Intake(self.assessor.options), Metrics())

    def send(self, *messages):
        """The worklist afterward, by patient."""
        for message in messages:
            assert answer(self.receiver.receive(message.encode())) == ("AA", "")
        while self.assessor.catch_up():
            pass
        return {entry["patient_id"]: entry for entry in self.worklist.view()["patients"]}


@pytest.fixture
def open_feed(scorers, tmp_path):
    with ExitStack() as held:
        yield lambda **options: Feed(open_worklist(held, scorers, tmp_path, **options))


@pytest.fixture
def feed(open_feed):
    return open_feed()
