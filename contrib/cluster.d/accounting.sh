# shellcheck shell=bash disable=SC2154  # dir and name come from contrib/cluster
# Accounting for a cluster: slurmdbd on MariaDB, both on head, with the database in head's own /run.

# The line of slurm.conf that asks for it.
accounting_line=AccountingStorageType=accounting_storage/slurmdbd

database_answers() {
    on head mariadb --no-defaults --execute='SELECT 1' &>/dev/null
}

slurmdbd_answers() {
    [[ -n $(on head ss --no-header --listening --tcp 'sport = 6819') ]]
}

start_database() {
    local options=(--no-defaults --datadir=/run/mysqld/data --user=nobody --innodb-log-file-size=8M)
    on head install --directory --owner=nobody /run/mysqld
    start_daemon head mariadb-install-db "${options[@]}" --skip-test-db
    # Slurm cannot work with snapshot isolation, which a newer MariaDB has on.
    start_daemon head setsid --fork mariadbd "${options[@]}" --skip-networking --loose-innodb-snapshot-isolation=off
    wait_until "MariaDB to start" database_answers
    # slurmdbd would create it after a failed connect, and a newer MariaDB client then refuses every result.
    start_daemon head mariadb --no-defaults --execute='CREATE DATABASE slurm_acct_db'
}

# slurmdbd runs as root, whom MariaDB knows by the socket, so there is no password.
start_accounting_if_asked() {
    grep -qx "$accounting_line" "$dir/slurm.conf" || return 0
    hash slurmdbd mariadbd || die "run 'contrib/setup test' first"
    echo AccountingStorageHost=head >>"$dir/slurm.conf"
    install --mode=600 /dev/stdin "$dir/slurmdbd.conf" <<TEXT
DbdHost=head
SlurmUser=root
AuthType=auth/munge
LogFile=$dir/log/slurmdbd
PidFile=/run/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=localhost
StorageUser=root
TEXT
    start_database
    start_daemon head slurmdbd
    wait_until "slurmdbd to start" slurmdbd_answers
}
