import numpy as np

# Its covariance has eigenvalues 200/3 and 50/3, along (0.6, 0.8) and (0.8, −0.6).
R = np.array([[6.0, 8], [-6, -8], [-4, 3], [4, -3]])
R_SCORES = np.array([[10.0, 0], [-10, 0], [0, -5], [0, 5]])


def close(actual, wanted, tolerance=1e-10):
    """Equal in shape, and to a share of the largest wanted value."""
    actual, wanted = np.asarray(actual, float), np.asarray(wanted, float)
    assert actual.shape == wanted.shape
    np.testing.assert_allclose(actual, wanted, rtol=0, atol=tolerance * np.abs(wanted).max())


def like(vectors, wanted):
    """`vectors`, each row with the sign of its partner in `wanted`."""
    vectors = np.asarray(vectors)
    return vectors * np.sign((vectors * wanted).sum(axis=1))[:, None]


def correlated(rows, columns, seed=0):
    random = np.random.default_rng(seed)
    rank = min(columns, 20)
    signal = random.standard_normal((rows, rank)) * np.linspace(4, 1, rank)
    values = signal @ random.standard_normal((rank, columns))
    values += random.standard_normal((rows, columns))
    return values * random.uniform(0.5, 5, columns) + random.uniform(-50, 50, columns)


def with_spectrum(rows, columns, singular_values, seed=0):
    """Centred data with just these singular values."""
    random = np.random.default_rng(seed)
    left = random.standard_normal((rows, len(singular_values)))
    left = np.linalg.qr(left - left.mean(axis=0)).Q
    right = np.linalg.qr(random.standard_normal((columns, len(singular_values)))).Q
    return left * singular_values @ right.T
