"""Writes the files in this folder, so that NumPy itself vouches for their format."""

from pathlib import Path

import numpy as np

here = Path(__file__).parent
x = np.arange(6, dtype=np.float32).reshape(2, 3)
i = np.array([1, 0], dtype=np.int64)
np.save(here / "x.npy", x)
np.save(here / "i.npy", i)
np.save(here / "x_column_major_big_endian_double.npy", np.asfortranarray(x.astype(">f8")))
np.savez(here / "by_position.npz", x, i)
np.savez_compressed(here / "compressed_with_output.npz", i=i, x=x, y=x[i])
