import pickle

import numpy as np
import pytest
import scipy.io
from support import assert_close

from denoise_jax import denoise
from denoise_jax.cli import main

IMAGE = np.random.default_rng(0).random((64, 64, 3), "f")


@pytest.mark.parametrize("zipped", [False, True])
def test_pytorch_ffdnet(zipped, tmp_path):
    torch, peer = pytest.importorskip("torch"), pytest.importorskip("torch_peer")
    torch.manual_seed(0)
    network = peer.FFDNet()
    for layer in network.values():
        torch.nn.init.kaiming_normal_(layer.weight)
    torch.save(network.state_dict(), tmp_path / "w.pth", _use_new_zipfile_serialization=zipped)
    assert main(["import", str(tmp_path / "w.pth"), "-o", str(tmp_path)]) == 0
    expected = network(torch.tensor(IMAGE).permute(2, 0, 1)[None])[0].permute(1, 2, 0).detach()
    expected = expected.numpy().clip(IMAGE.min(), IMAGE.max())
    assert np.mean((expected > IMAGE.min()) & (expected < IMAGE.max())) > 0.2
    assert_close(denoise(IMAGE, noise=0.1, model=tmp_path), expected, 1e-4)


def test_matconvnet_unshuffles_down_the_columns_first(tmp_path):
    first, last = np.zeros((3, 3, 5, 2)), np.zeros((3, 3, 2, 4))
    first[1, 1, 1, 0] = last[1, 1, 0, 2] = 1  # From the second phase to the third.
    layers = [
        {"type": "conv", "weights": np.array([kernel, np.zeros(kernel.shape[-1])], object)}
        for kernel in (first, last)
    ]
    scipy.io.savemat(
        tmp_path / "w.mat", {"net": {"layers": [layers[0], {"type": "relu"}, layers[1]]}}
    )
    assert main(["import", str(tmp_path / "w.mat"), "-o", str(tmp_path)]) == 0
    result = denoise(IMAGE[..., 0], model=tmp_path)
    np.testing.assert_allclose(result[::2, 1::2], IMAGE[1::2, ::2, 0], atol=1e-6)


def test_no_code_is_run_from_a_file(tmp_path, capsys):
    class Marker:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (tmp_path / "w.pth").write_bytes(pickle.dumps(Marker()))
    assert main(["import", str(tmp_path / "w.pth"), "-o", str(tmp_path / "out")]) == 1
    assert "not just tensors" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["w.pth"]
