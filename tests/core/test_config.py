import pytest
from support import ROOT, tiny

from denoise_core.config_files import apply_flags, read_config
from denoise_core.errors import InputError


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/*.py")), ids=lambda path: path.stem)
def test_each_config_is_valid_and_opens_with_its_command(path):
    assert apply_flags(read_config(path), []).num_steps > 0
    assert f"--config=configs/{path.name}" in path.read_text().splitlines()[0]


def test_flags_take_their_fields_types():
    flags = "--config.num_steps=1e3 --config.noise.sigma (5,50) --config.data.source=2024"
    config = apply_flags(tiny(), [*flags.split(), "--config.model.residual=true"])
    assert (config.num_steps, config.noise.sigma) == (1000, (5.0, 50.0))
    assert (config.data.source, config.model.residual) == ("2024", True)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("num_step=3", "did you mean num_steps"),
        ("batch_size=1.5", "batch_size must be int"),
        ("batch_size=0", "must be positive"),
        ("dtype=float16", "one of"),
        ("noise.sigma=(50,5)", "low, high"),
        ("optimizer.learning_rate=-1", "not negative"),
        ("data.crop=16", "24 or more"),
    ],
)
def test_a_bad_flag_is_named(flag, message):
    with pytest.raises(InputError, match=message):
        apply_flags(tiny(), [f"--config.{flag}"])


def test_a_misspelt_key_in_a_file_is_named(tmp_path):
    (tmp_path / "c.py").write_text("from denoise_core.config import Data\nconfig = Data(corp=3)")
    with pytest.raises(InputError, match="corp"):
        read_config(tmp_path / "c.py")
