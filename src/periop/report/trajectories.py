"""The figures of trajectory clusters, from the tables that their step gives."""

from dataclasses import replace

from periop.core.exhibits import Exhibit

_BASIS = (
    "K-means on the soft-DTW matrix of {patients:,} training patients. {clusters} clusters were "
    "used{rule}."
)
_RULE = ": the highest product of the silhouette and the share of the sum of squares explained"
# By table: its title, its chart, which of its columns are x, y and series, and its caption.
_LOOKS = {
    "trajectory_silhouette": (
        "silhouette", "line", (0, 1),
        f"{_BASIS} Under about 0.25, the traces form a continuum more than separate groups.",
    ),
    "trajectory_elbow": ("within-cluster sum of squares", "line", (0, 1), _BASIS),
    "trajectory_similarity": (
        "similarity matrix", "heatmap", (0, 1, 2),
        "Mean soft-DTW distance between random groups of {size} patients, ordered by cluster: A1 "
        "is the first group of cluster A. Dark squares on the diagonal are distinct clusters.",
    ),
    "trajectory_means": (
        "mean trace of each cluster", "line", (1, 2, 0),
        "Each patient's trace is stretched to one length. Bands are 95% intervals of the mean.",
    ),
    "trajectory_barycenters": (
        "barycenters", "line", (1, 2, 0),
        "Averages of training patients' traces after warping. The saved model holds these, and "
        "gives each case the cluster of the nearest. Warping lines up peaks that came at "
        "different times, so read a cluster's course from its mean trace.",
    ),
    "trajectory_outcomes": (
        "outcomes in each cluster", "bar", (0, 2, 1),
        "All cases with a trace. A bar is left out where it would reveal a count under 5.",
    ),
    "trajectory_make_up": (
        "make-up of the clusters", None, (),
        "All cases with a trace, held-out ones too: median (quartiles), or share of the known. The "
        "tests treat cases as independent. A dash hides a count under 5, or what would reveal one.",
    ),
}  # fmt: skip


def with_figure(exhibit: Exhibit) -> Exhibit:
    """A table of trajectories with its words and its chart. Any other stays as it is."""
    if exhibit.title or exhibit.name not in _LOOKS:
        return exhibit
    title, chart, places, caption = _LOOKS[exhibit.name]
    columns = zip(("x", "y", "series"), (exhibit.table.columns[at] for at in places), strict=False)
    caption = caption.format(rule=_RULE * (exhibit.facts.get("tried", 0) > 1), **exhibit.facts)
    words = {"title": f"Trajectories: {title}", "caption": caption, "chart": chart}
    return replace(exhibit, **words, **dict(columns))  # type: ignore[arg-type]
