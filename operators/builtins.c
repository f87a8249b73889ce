#include "operators/builtins.h"

// clang-format off
/* In the order of the operator reference. */
#define EACH_BUILTIN(X) \
    X(read) \
    X(kafka_read) \
    X(http_read) \
    X(tcp_read) \
    X(mqtt_read) \
    X(subscribe) \
    X(generate) \
    X(nexmark) \
    X(filter) \
    X(map) \
    X(split) \
    X(aggregate) \
    X(join) \
    X(top) \
    X(dedup) \
    X(route) \
    X(delay) \
    X(origin) \
    X(distance) \
    X(together) \
    X(lua) \
    X(shell) \
    X(encrypt) \
    X(decrypt) \
    X(access) \
    X(write) \
    X(mqtt_write) \
    X(http_write) \
    X(sqlite_write) \
    X(postgres_write) \
    X(kafka_write) \
    X(publish) \
    X(discard)
// clang-format on

#define DECLARE(name) extern const spate_operator spate_operator_##name;
#define ADDRESS(name) &spate_operator_##name,

EACH_BUILTIN(DECLARE)

const spate_operator *const builtin_operators[] = {EACH_BUILTIN(ADDRESS) NULL};
