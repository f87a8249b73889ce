/* Declares a built-in whose name, such as "mqtt-read", is no C identifier. */
#ifndef OPERATORS_CONNECTORS_COMMON_CONNECTOR_H
#define OPERATORS_CONNECTORS_COMMON_CONNECTOR_H

#include <spate.h>

#define CONNECTOR_(kind_, symbol, name_, ...)                                              \
    const spate_operator spate_operator_##symbol = {.struct_size = sizeof(spate_operator), \
                                                    .abi_version = SPATE_ABI_VERSION,      \
                                                    .kind = (kind_),                       \
                                                    .name = (name_),                       \
                                                    __VA_ARGS__}

#define CONNECTOR_SPOUT(symbol, name, ...) CONNECTOR_(SPATE_KIND_SPOUT, symbol, name, __VA_ARGS__)
#define CONNECTOR_SINK(symbol, name, ...) CONNECTOR_(SPATE_KIND_BOLT, symbol, name, __VA_ARGS__)

#endif
