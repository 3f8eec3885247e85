"""A study's settings as the sampler takes them."""

from matchlift.data.cache import cache_folder
from matchlift.data.study import Study
from matchlift.models.backend.sampling import Settings


def sampler_settings(study: Study) -> Settings:
    sampler = study.sampler
    return Settings(cache_folder(), study.seed, sampler.chains, sampler.tune, sampler.draws)
