#!/bin/sh
# Prints the C source of the table in coordinator/http/embedded.h: embed.sh FILE...
set -eu

echo '#include "coordinator/http/embedded.h"'
echo 'const struct embedded_file embedded_files[] = {'
for file; do
    echo "{\"$file\", $(wc -c <"$file"), (const uint8_t[]){"
    od -An -v -tu1 "$file" | sed 's/[0-9][0-9]*/&,/g'
    echo '0}},'
done
echo '{0}};'
