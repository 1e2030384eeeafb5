"""What the estimators that hold a verifier have in common."""

from typing import Any

from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skspk._base.messages import quote
from skspk._base.validation import check_number
from skspk.features.front_end import taking_recordings
from skspk.pretrained import Verifier, load_pretrained


class VerifierUser(BaseEstimator):
    """It uses a fitted ``verifier`` as it is, and never trains it."""

    verifier: Any
    n_speakers: int | None

    def _fitted_verifier(self) -> Any:
        check_number(self, "n_speakers", whole=True, at_least=1, optional=True)
        given = self.verifier
        verifier = given.estimator if isinstance(given, FrozenEstimator) else given
        if verifier is None:
            return load_pretrained()
        if not isinstance(verifier, Verifier):
            raise TypeError(f"verifier must be a fitted Verifier or None, not {quote(verifier)}.")
        check_is_fitted(verifier, msg="The verifier must be fitted, as load_pretrained()'s is.")
        return verifier

    def __sklearn_clone__(self) -> Any:
        """Keep the verifier fitted, and with its speakers."""
        settings = self.get_params(deep=False)
        verifier = settings.pop("verifier")
        return type(self)(verifier, **{k: clone(v, safe=False) for k, v in settings.items()})

    def __sklearn_tags__(self) -> Tags:
        return taking_recordings(super().__sklearn_tags__())
