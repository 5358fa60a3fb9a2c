"""The recipes for other frameworks. Each runs where its framework is installed."""

import numpy as np
import pytest

import hlite
from manual import ROOT, blocks_of

X = np.random.default_rng(0).standard_normal((5, 6), np.float32)


def follow_recipe(keyword, **names):
    """Gives what the saved file makes of X."""
    blocks = blocks_of((ROOT / "docs/shipping.md").read_text())
    (recipe,) = [block for language, block in blocks if language == "py" and keyword in block]
    exec(recipe, {"hlite": hlite, **names})
    return hlite.open("model.hlite")(X)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_tensorflow():
    tf = pytest.importorskip("tensorflow")
    model = tf.keras.Sequential([tf.keras.layers.Dense(8, "tanh"), tf.keras.layers.Dense(3)])
    x = tf.constant(X)
    expected = model(x).numpy()
    result = follow_recipe("tf.function", tf=tf, model=model, x=x)
    np.testing.assert_allclose(result, expected, atol=1e-5)


def test_pytorch():
    pytest.importorskip("torch_mlir")
    torch = pytest.importorskip("torch")
    model = torch.nn.Sequential(torch.nn.Linear(6, 8), torch.nn.Tanh(), torch.nn.Linear(8, 3))
    x = torch.from_numpy(X)
    result = follow_recipe("torch_mlir", model=model, x=x)
    np.testing.assert_allclose(result, model(x).detach().numpy(), atol=1e-5)
