"""The segmental CRF, on arrays alone: losses in torch, and decoding in NumPy float64.

A segmentation covers L frames with spans [s, e) and background frames. Its score is the sum of
psi(s, e) = onset[s] + offset[e - 1] over its spans and of background[t] over the rest. The
learned segment bias is part of `offset`.
"""
