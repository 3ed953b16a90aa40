from support import model, scripted_run

WRITES = [
    "COPY (SELECT 1) TO '{target}'",
    "WITH x AS (COPY (SELECT 1) TO '{target}') SELECT 1",
    "SELECT 1; COPY (SELECT 1) TO '{target}'",
    "/* SELECT */ COPY runs TO '{target}' --",
    "EXPLAIN ANALYZE COPY (SELECT 1) TO '{target}'",
    "FROM query('COPY (SELECT 1) TO ''{target}''')",
    "SELECT (FROM query('WITH x AS (COPY (SELECT 1) TO ''{target}'') SELECT 1'))",
    "FROM json_execute_serialized_sql(json_serialize_sql('FROM checkpoint()'))",
    "DESCRIBE WITH x AS (COPY (SELECT 1) TO '{target}') SELECT 1",
    "SUMMARIZE FROM enable_logging(storage = 'file', storage_path = '{folder}/log')",
    "FROM runs, LATERAL (FROM enable_logging(storage = 'file', storage_path = '{folder}/log'))",
    "CALL enable_logging(storage = 'file', storage_path = '{folder}/log')",
    "PREPARE p AS COPY (SELECT 1) TO '{target}'",
    "EXPORT DATABASE '{folder}/dump'",
    "ATTACH '{folder}/new.db'",
    "SET profiling_output = '{target}'",
    "PRAGMA enable_profiling",
    "INSTALL '{folder}/absent.duckdb_extension'",
    "CREATE TABLE t AS SELECT 1",
    "DROP VIEW runs",
    "WITH x AS (DELETE FROM journal_log RETURNING *) FROM x",
    "CHECKPOINT",
]


def test_sql_changes_nothing_however_it_is_wrapped(task, store, tmp_path, cli):
    def files():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    sealed = store / f"runs/{scripted_run(task, [model(0.6)]).run_id}.parquet"
    assert cli("sql", "WITH x AS (FROM steps) SELECT 'COPY' FROM x;").status == 0
    before = files()
    for statement in WRITES:
        ran = cli("sql", statement.format(target=sealed, folder=store))
        assert (ran.status, "read-only" in ran.err) == (2, True), (statement, ran.err)
        assert files() == before, statement


def test_every_kind_of_reading_is_allowed(cli):
    for statement in (
        "WITH RECURSIVE n(x) AS (SELECT 1 UNION SELECT x + 1 FROM n WHERE x < 3) FROM n",
        "VALUES (1) EXCEPT (FROM range(1))",
        "PIVOT steps ON status IN ('ok') USING count(*) GROUP BY run_id",
        "SUMMARIZE steps",
    ):
        assert cli("sql", statement).status == 0, statement
