"""TFDS data sets as folders of images.

TFRecords can only be read in order. Resuming at any step, and reading one host's share, need any
image at once, so a split's encoded images are copied out one time, beside the data set.
"""

import contextlib
import sys

import tensorflow_datasets as tfds
from etils import epath

from denoise_core.config import require
from denoise_core.data.tensorflow import tf
from denoise_core.errors import InputError
from denoise_core.storage import write_atomically


def export(name: str, split: str, limit: int) -> epath.Path:
    """The folder of a split's first `limit` images (0 for all), downloaded if need be."""
    try:
        builder = tfds.builder(name, try_gcs=False)
        folder = epath.Path(builder.data_dir) / "images" / f"{split}-{limit or 'all'}"
        if (folder / "complete").exists():
            return folder
        with contextlib.redirect_stdout(sys.stderr):
            offline = tfds.download.DownloadConfig(try_download_gcs=False)
            builder.download_and_prepare(download_config=offline)
    except Exception as error:  # TFDS has no base class for its errors.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"cannot prepare tfds:{name}: {cause}") from error

    key = "hr" if "hr" in builder.info.features else "image"
    require(key in builder.info.features, f"tfds:{name} has no feature named image or hr")
    splits = builder.info.splits
    require(split in splits, f"tfds:{name} has no split {split}, only {', '.join(splits)}")
    decoder = tfds.decode.PartialDecoding({key: True}, decoders={key: tfds.decode.SkipDecoding()})
    records = builder.as_dataset(split, decoders=decoder).take(limit or -1)
    folder.mkdir(parents=True, exist_ok=True)
    for index, record in enumerate(records):
        suffix = "jpg" if tf.io.is_jpeg(record[key]) else "png"
        write_atomically(folder / f"{index:08}.{suffix}", record[key].numpy())
    (folder / "complete").touch()
    return folder
