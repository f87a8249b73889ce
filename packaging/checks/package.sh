#!/bin/bash
# The package, just installed without what it recommends, works, has enabled nothing, and leaves nothing when purged.
# shellcheck source=packaging/checks/common.sh
. "$(dirname "$0")/common.sh"

leftovers() { # FOLDER...
    find "$@" -xdev -name '*spate*' ! -path '/opt/*'
}

id spate-coordinator spate-worker
diff <(echo /etc/spate) <(leftovers /etc /run)
runuser --user nobody /opt/checks/local-cluster.sh /usr/share/doc/spate/examples/wordcount.yaml

install -D /dev/null /var/lib/spate/admin.key
dpkg --remove spate
test -e /var/lib/spate/admin.key -a -e /etc/spate/worker.env
dpkg --purge spate
diff /dev/null <(leftovers /)
