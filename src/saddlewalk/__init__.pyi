from .errors import DataError as DataError
from .errors import ModelFileError as ModelFileError
from .errors import SaddlewalkError as SaddlewalkError
