from .ranking.saliency import Subject as Subject
from .ranking.saliency import find_subject as find_subject
from .settings import ClusterSettings as ClusterSettings
from .settings import RankSettings as RankSettings
from .stages.cluster import cluster as cluster
from .stages.cluster import run_cluster as run_cluster
from .stages.rank import rank as rank
from .stages.rank import run_rank as run_rank
