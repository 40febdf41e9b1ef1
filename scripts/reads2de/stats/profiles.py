"""Clusters of genes with similar expression profiles over the conditions."""

from dataclasses import dataclass

import numpy as np

from reads2de.core.arrays import FloatArray, IntArray

_MAX_CLUSTERS = 12
_MIN_GENES_PER_CLUSTER = 10  # on average
_TARGET_CORRELATION = 0.9
_MAX_ITERATIONS = 50


@dataclass(frozen=True)
class ProfileClusters:
    profiles: FloatArray  # genes x conditions, each row with mean 0 and standard deviation 1
    labels: IntArray  # 0 is the largest cluster
    correlations: FloatArray  # of each profile with its cluster's centroid


def cluster_profiles(log_means: FloatArray) -> ProfileClusters:
    """Cluster the rows of `log_means` (genes x conditions) by correlation, with k-means.

    The least compact cluster is bisected until the mean correlation of genes with their centroid
    reaches the target. No step is random, so the order of genes does not matter.
    """
    vectors = _normalize_rows(log_means - log_means.mean(axis=1, keepdims=True))
    labels = np.zeros(len(vectors), dtype=np.int64)
    labels, correlations = _refine_labels(vectors, labels)
    for new_label in range(1, min(_MAX_CLUSTERS, len(vectors) // _MIN_GENES_PER_CLUSTER)):
        if correlations.mean() >= _TARGET_CORRELATION:
            break
        members = np.flatnonzero(labels == np.bincount(labels, 1 - correlations).argmax())
        centered = vectors[members] - vectors[members].mean(axis=0)
        principal_axis = np.linalg.eigh(centered.T @ centered).eigenvectors[:, -1]
        labels[members[centered @ principal_axis > 0]] = new_label
        labels, correlations = _refine_labels(vectors, labels)
    ranks = np.argsort(np.lexsort((np.bincount(labels, correlations), np.bincount(labels)))[::-1])
    return ProfileClusters(vectors * np.sqrt(vectors.shape[1]), ranks[labels], correlations)


def _refine_labels(vectors: FloatArray, labels: IntArray) -> tuple[IntArray, FloatArray]:
    for _ in range(_MAX_ITERATIONS):
        centroids = _normalize_rows(np.equal.outer(np.unique(labels), labels) @ vectors)
        correlations = vectors @ centroids.T
        previous, labels = labels, correlations.argmax(axis=1)
        if np.array_equal(labels, previous):
            break
    return np.unique_inverse(labels).inverse_indices, correlations.max(axis=1)


def _normalize_rows(matrix: FloatArray) -> FloatArray:
    return matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-12)
