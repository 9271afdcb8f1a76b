from ipr_mlflow.learners import make_learner
from ipr_mlflow.reliability.learned import Learned


class Auto(Learned):
    def __init__(self) -> None:
        super().__init__(make_learner("xgb", "reliability", None, 0))
