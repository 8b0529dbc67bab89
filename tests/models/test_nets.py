import numpy as np
import polars as pl
import pytest
import rtdl_revisiting_models as rtdl
import torch
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

from periop.core import parallel
from periop.models.fitted import FittedModel
from periop.models.neural import transformer
from periop.models.neural.layers import Dropout, Inputs, entmax15, sparsemax
from periop.models.neural.node import _entmoid
from periop.models.neural.perceptrons import MLP, SNN
from periop.models.neural.transformer import FTTransformer, Transformer
from tests.models.samples import fit_entry, mixed_table


def copy_of(peer, blocks, width):
    """Our net with the weights of the authors', for three numbers and one column of four levels."""
    ours = FTTransformer(7, 4, blocks, width, 2, (0.0, 0.0)).double()
    numbers, levels = peer.cont_embeddings, peer.cat_embeddings
    parts = [numbers.bias, levels.bias, numbers.weight, levels.embeddings[0].weight]
    ours.embeddings.data = torch.cat([peer.cls_embedding.weight[None], *parts]).detach()
    ours.head = peer.backbone.output
    for block, theirs in zip(ours.blocks, peer.backbone.blocks, strict=True):
        attention, ffn = theirs["attention"], theirs["ffn"]
        block.query, block.value, block.mix = attention.W_q, attention.W_v, attention.W_out
        block.key.weight, block.down = attention.W_k.weight, ffn.linear2
        block.up.weight.data, block.gate.weight.data = ffn.linear1.weight.data.chunk(2)
        block.up.bias.data, block.gate.bias.data = ffn.linear1.bias.data.chunk(2)
        block.hidden_norm = theirs["ffn_normalization"]
        if "attention_normalization" in theirs:
            block.attention_norm = theirs["attention_normalization"]
    return ours


@pytest.mark.parametrize(("blocks", "width", "rows"), [(1, 12, 20), (3, 12, 20), (3, 64, 2)])
def test_transformer_computes_what_its_authors_package_does(blocks, width, rows):
    torch.manual_seed(0)
    settings = rtdl.FTTransformer.get_default_kwargs(blocks)
    settings |= {"d_block": width, "attention_n_heads": 2}
    peer = rtdl.FTTransformer(n_cont_features=3, cat_cardinalities=[4], d_out=1, **settings)
    for parameter in peer.double().eval().parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    numbers, level = torch.randn(rows, 3).double(), torch.randint(4, (rows, 1))
    slots = torch.cat([torch.arange(3).expand(rows, 3), 3 + level], dim=1)
    ours = copy_of(peer, blocks, width)
    output = ours.logits(Inputs(slots, torch.cat([numbers, torch.ones(rows, 1)], dim=1)))
    expected = peer(numbers, level)
    torch.testing.assert_close(output, expected)
    [gradient] = torch.autograd.grad(output.square().sum(), ours.embeddings)
    [wanted] = torch.autograd.grad(expected.square().sum(), peer.cont_embeddings.weight)
    torch.testing.assert_close(gradient[5:8], wanted)


def test_attention_with_dropout_has_the_right_gradient():
    parts = [torch.randn(2, 3, 4, dtype=torch.float64, requires_grad=True) for _ in range(3)]
    attend = transformer._Attention.apply
    assert torch.autograd.gradcheck(lambda *qkv: attend(*qkv, Dropout(1), 0.4), parts)


def test_pieces_of_a_batch_give_one_result_on_any_number_of_threads(monkeypatch):
    X, y = mixed_table(200)

    def logits(threads, activations, rate):
        monkeypatch.setattr(parallel.pl, "thread_pool_size", lambda: threads)
        monkeypatch.setattr(transformer, "_ACTIVATIONS_AT_ONCE", activations)
        model = Transformer(
            epochs=1, width=8, optimizer="sgd", dropout=rate, attention_dropout=rate
        )
        return model.fit(X, y).decision_function(X)

    np.testing.assert_array_equal(logits(1, 3000, 0.2), logits(3, 3000, 0.2))
    np.testing.assert_allclose(logits(3, 3000, 0), logits(1, 10**7, 0), atol=1e-5)


def test_features_that_share_a_token_all_count():
    X, y = mixed_table()
    model = Transformer(epochs=1, max_tokens=2).fit(X, y)
    assert model.net_.tokens == 3
    assert np.abs(model.contributions(X[:10])[1]).mean(axis=0).all()


def test_dropout_masks_are_independent_draws_at_the_stated_rate():
    dropout, ones = Dropout(0), torch.ones(200, 50)
    masks = torch.stack([dropout(ones, 0.2) for _ in range(100)])
    assert masks.unique().tolist() == [0, 1.25]
    assert masks.mean() == pytest.approx(1, abs=0.005)
    assert masks.mean(0).std() == pytest.approx(0.5 / 10, rel=0.1)
    normal = torch.randn(200_000, generator=torch.Generator().manual_seed(1))
    kept = dropout.alpha(normal, 0.2)
    assert (kept.mean(), kept.std()) == pytest.approx((0, 1), abs=0.01)
    assert Dropout()(ones, 0.2) is ones


@pytest.mark.parametrize(("function", "power"), [(sparsemax, 1), (entmax15, 2)])
def test_sparse_softmaxes_match_their_definitions(function, power):
    z = 2 * torch.randn(5, 7, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    for row, result in zip(z.numpy() / power, function(z), strict=True):
        tau = brentq(lambda tau, row=row: ((row - tau).clip(0) ** power).sum() - 1, -20, 20)
        np.testing.assert_allclose(result, (row - tau).clip(0) ** power, atol=1e-9)
    assert torch.autograd.gradcheck(function, z.requires_grad_())


def test_entmoid_is_two_class_entmax():
    x = torch.linspace(-3, 3, 25, dtype=torch.float64)
    torch.testing.assert_close(_entmoid(x), entmax15(torch.stack([x, 0 * x], dim=1))[:, 0])


def test_fitting_leaves_torchs_global_state_alone():
    before = torch.get_rng_state(), torch.get_num_threads()
    MLP(epochs=1).fit(*mixed_table(100))
    assert torch.equal(torch.get_rng_state(), before[0])
    assert torch.get_num_threads() == before[1]


@pytest.mark.parametrize("prepare", [[], ["class_weights"], ["augment"]])
def test_multitask_does_not_take_unknown_for_negative(prepare, tmp_path):
    X, y = mixed_table(1500)
    young = (X["age"] < 55).cast(pl.Int8)
    rarely_known = young.clone().scatter(np.flatnonzero(np.arange(1500) % 4), None)
    labels = pl.DataFrame({"event": y, "young": rarely_known})
    fitted = fit_entry({"multitask": {"epochs": 12, "prepare": prepare}}, X, labels)
    fitted.save(tmp_path)
    opened = FittedModel.load(tmp_path)
    logits = opened.logits(X)
    assert len(opened.estimators) == 1
    assert expit(logits["young"]).mean() == pytest.approx(young.mean(), abs=0.05)
    assert roc_auc_score(young, logits["young"]) > 0.95
    assert roc_auc_score(y, logits["event"]) > 0.8
    assert np.isnan(fitted.inner_logits["young"][rarely_known.is_null().to_numpy()]).all()
    base, values = opened.contributions(X[:5], "young")
    np.testing.assert_allclose(base + values.sum(axis=1), logits["young"][:5], atol=1e-4)


def test_calibration_makes_an_overfitted_net_less_sure_and_more_right():
    random = np.random.default_rng(0)
    X = random.normal(size=(8000, 150))
    y = X[:, :10].sum(axis=1) / 2 - 2 + random.logistic(size=8000) > 0
    model = SNN().fit(X[:4000], y[:4000])
    logits = model.decision_function(X[4000:])
    slope = LogisticRegression(C=1e6).fit(logits[:, None], y[4000:]).coef_[0, 0]
    assert slope == pytest.approx(1, abs=0.15)
    raw = (logits - model.line_[0]) / model.line_[1]
    assert log_loss(y[4000:], expit(logits)) < log_loss(y[4000:], expit(raw)) - 0.005
