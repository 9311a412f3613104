from .data import systems as systems
from .data.reading import read as read
from .errors import DataError as DataError
from .errors import ModelFileError as ModelFileError
from .errors import SaddlewalkError as SaddlewalkError
