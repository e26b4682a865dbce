"""Every anchored solution, from one eigendecomposition."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from theory.inputs import Floats

SPACES = ("euclidean", "prediction")
_EPSILON = float(np.finfo(float).eps)


@dataclass(frozen=True, eq=False)
class AnchorPath:
    """w(μ) = full − Σ_k μ / (s_k + μ) · modes[k], where s is `stiffness`.

    A mode is one independent way in which the content weights move from the full solution to
    stage 1's, with the history weights' reply. It is halfway there when the anchor is s_k.
    """

    full: Floats
    stiffness: Floats
    modes: Floats

    @classmethod
    def solve(
        cls, covariance: Floats, ridge: float, full: Floats, gap: Floats, space: str
    ) -> AnchorPath:
        """`gap` is d, the full solution's content weights less stage 1's."""
        content, history = slice(len(gap)), slice(len(gap), None)
        penalised = covariance + ridge * np.eye(len(full))
        reply = np.linalg.solve(penalised[history, history], covariance[history, content])
        schur = penalised[content, content] - covariance[content, history] @ reply
        if space == "euclidean":
            stiffness, vectors = np.linalg.eigh(schur)
            sizes = gap @ vectors
        else:
            # This way round, since Σ_CC may be singular and S never is.
            softness, vectors = eigh(covariance[content, content], schur)
            stiffness = 1 / np.maximum(softness, _EPSILON)
            sizes = gap @ schur @ vectors
        moves = np.abs(sizes) >= 100 * _EPSILON * np.abs(sizes).max()
        modes = (vectors[:, moves] * sizes[moves]).T
        return cls(full, stiffness[moves], np.hstack([modes, -modes @ reply.T]))

    def progress(self, anchors: Floats | float) -> Floats:
        """t_k = μ / (s_k + μ): how far each mode has moved, from 0 to 1."""
        with np.errstate(divide="ignore", over="ignore"):
            return 1 / (1 + self.stiffness / np.asarray(anchors)[..., None])

    def weights(self, anchors: Floats | float) -> Floats:
        return self.full - self.progress(anchors) @ self.modes

    @property
    def middle(self) -> float:
        """An anchor in the middle of the range over which the weights move."""
        return float(np.sqrt(self.stiffness.min()) * np.sqrt(self.stiffness.max()))

    def spread(self, count: int) -> Floats:
        """`count` anchors: 0, infinity, and between them the range where the weights move."""
        inner = np.geomspace(self.stiffness.min() / 100, self.stiffness.max() * 100, count - 2)
        return np.concatenate([[0], inner, [np.inf]])
