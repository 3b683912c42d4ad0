"""Spectra, and text."""

from ..recipe import Form, TypeOf, data, each, fed, weight

WORDS = fed(["one two", "Three", "four"])

RECIPES = [
    *each(
        "BlackmanWindow HammingWindow HannWindow",
        lambda s: [Form(8, output_datatype=TypeOf("T2")), Form(periodic=0)],
    ),
    *each(
        "DFT",
        lambda s: [
            Form(data((s[0], 8, 1)), axis=1),
            Form(data((s[0], 6, 2))),
            Form(data((s[0], 6, 2)), inverse=1),
            Form(onesided=1),
            Form(dft_length=4),
            Form(data((s[0], 4, 6, 1)), axis=2),
            Form(data((s[0], 4, 6, 1)), axis=-2),
        ],
    ),
    *each(
        "STFT",
        lambda s: [
            Form(data((s[0], 32, 1)), 4, weight((8,), 0.1), 8),
            Form(window=None),
            Form(frame_length=None),
            Form(onesided=0),
            Form(data((s[0], 32))),
        ],
    ),
    *each("MelWeightMatrix", lambda s: [Form(4, 16, 8000, 0, 4000)]),
    *each("StringConcat", lambda s: [Form(WORDS, WORDS)]),
    *each("StringSplit", lambda s: [Form(WORDS, outputs=2)]),
    *each(
        "StringNormalizer",
        lambda s: [Form(WORDS, is_case_sensitive=1, stopwords=["four"], locale="C")],
    ),
    *each("RegexFullMatch", lambda s: [Form(WORDS, pattern="f.*")]),
    *each(
        "TfIdfVectorizer",
        lambda s: [
            Form(
                fed([1, 2, 2, 3]),
                mode="TF",
                min_gram_length=1,
                max_gram_length=1,
                max_skip_count=0,
                ngram_counts=[0],
                ngram_indexes=[0, 1],
                pool_int64s=[2, 3],
            )
        ],
    ),
]
