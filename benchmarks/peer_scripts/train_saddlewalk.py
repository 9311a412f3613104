"""saddlewalk, with no option but the job's time limit, if it has one."""

import warnings

from job import Job

from saddlewalk import ExtrapolationWarning, fit

warnings.simplefilter("ignore", ExtrapolationWarning)
job = Job()
job.keep(fit(job.u, job.y, time_limit=job.time_limit).simulate)
job.finish()
