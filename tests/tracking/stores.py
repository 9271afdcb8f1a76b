"""Real database servers, and an MLflow server with accounts, each on loopback."""

import os
import secrets
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import sqlalchemy

from tests.samples import free_port, running, server, wait_for

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@contextmanager
def postgresql():
    _require("postgres", "psycopg2")
    with _data_folder() as (folder, as_owner):
        setup = ["initdb", "--no-sync", "-A", "trust", "-U", "tester", "-E", "UTF8", folder / "db"]
        subprocess.run(setup, check=True, **as_owner, **QUIET)
        port = free_port()
        command = ["postgres", "-F", "-D", folder / "db", "-k", folder, "-h", "127.0.0.1"]
        with running(*command, "-p", port, **as_owner, **QUIET) as process:
            uri = f"postgresql+psycopg2://tester@127.0.0.1:{port}/postgres"
            wait_for(lambda: _executes(uri, "select 1"), process)
            yield uri
            process.send_signal(signal.SIGINT)  # if killed, it would leave shared memory behind
            process.wait()


@contextmanager
def mysql():
    _require("mysqld", "pymysql")
    with _data_folder() as (folder, as_owner):
        command = ["mysqld", "--no-defaults", f"--datadir={folder / 'db'}"]
        subprocess.run([*command, "--initialize-insecure"], check=True, **as_owner, **QUIET)
        port = free_port()
        command += [f"--port={port}", "--bind-address=127.0.0.1", f"--socket={folder / 'socket'}"]
        command += ["--mysqlx=OFF", "--skip-log-bin", "--performance-schema=OFF"]
        with running(*command, **as_owner, **QUIET) as process:
            uri = f"mysql+pymysql://root@127.0.0.1:{port}"
            wait_for(lambda: _executes(uri, "create database mlflow"), process)
            yield f"{uri}/mlflow"


@contextmanager
def with_accounts(folder, database):
    """A server whose accounts begin with no rights: its address, and the admin's password."""
    pytest.importorskip("flask_wtf", reason="MLflow's basic-auth needs Flask-WTF (extra `slow`)")
    password = secrets.token_hex()
    settings = {
        "default_permission": "NO_PERMISSIONS",
        "database_uri": f"sqlite:///{folder / 'accounts.db'}",
        "admin_username": "admin",
        "admin_password": password,
        "authorization_function": "mlflow.server.auth:authenticate_request_basic_auth",
        "auth_cache_ttl_seconds": 600,  # or each request would hash a password
    }
    lines = ["[mlflow]", *(f"{key} = {value}" for key, value in settings.items())]
    (folder / "auth.ini").write_text("\n".join(lines))
    env = os.environ | {
        "MLFLOW_AUTH_CONFIG_PATH": str(folder / "auth.ini"),
        "MLFLOW_FLASK_SERVER_SECRET_KEY": secrets.token_hex(),
    }
    command = ["mlflow", "server", "--app-name", "basic-auth", "--workers", 1]
    command += ["--backend-store-uri", f"sqlite:///{shutil.copy(database, folder)}"]
    with server(*command, cwd=folder, env=env, **QUIET) as address:
        yield address, password


def _require(program, driver):
    if not shutil.which(program):
        pytest.skip(f"needs {program} on the PATH; conda-forge has it")
    pytest.importorskip(driver, reason=f"needs {driver} (extra `slow`)")


@contextmanager
def _data_folder():
    """A folder, and the options that run a program as its owner. Neither server runs as root."""
    with TemporaryDirectory() as folder:
        if os.getuid() == 0:
            shutil.chown(folder, "nobody")
        yield Path(folder), {"cwd": folder, "user": "nobody" if os.getuid() == 0 else None}


def _executes(uri, statement):
    engine = sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool)
    with suppress(sqlalchemy.exc.OperationalError), engine.begin() as connection:
        return connection.execute(sqlalchemy.text(statement)) is not None
