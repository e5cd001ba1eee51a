"""SQLite and PostgreSQL: connecting, locking and migrating."""

from workup_service.storage.databases.database import Database
from workup_service.storage.databases.opening import open_database
from workup_service.storage.databases.sqlite import Sqlite
