/* The flags of the commands that can open a node's face. */
#ifndef CLI_SHARED_NODE_FLAGS_H
#define CLI_SHARED_NODE_FLAGS_H

#include "cli/command.h"
#include "worker/node/node.h"

struct node_options {
    const char *address;
    struct word_list routes;
    int64_t store_bytes;
    int64_t most_computations;
};

// clang-format off
#define NODE_AT(options, member, part) (offsetof(options, member) + offsetof(struct node_options, part))
#define NODE_FLAGS(options, member)                                                                          \
    {.name = "ndn", .type = FLAG_TEXT, .offset = NODE_AT(options, member, address), .value = "HOST:PORT",    \
     .help = "Open a face there, at which anyone can ask for named streams and functions"},                  \
    {.name = "ndn-route", .type = FLAG_LIST, .offset = NODE_AT(options, member, routes),                     \
     .value = "PREFIX=HOST:PORT", .help = "Pass such names on to that node or forwarder; may be repeated"},  \
    {.name = "ndn-store", .type = FLAG_SIZE, .offset = NODE_AT(options, member, store_bytes),                \
     .value = "SIZE", .fallback = "64MiB", .help = "The memory for packets that the node caches"},           \
    {.name = "ndn-computations", .type = FLAG_NUMBER, .offset = NODE_AT(options, member, most_computations), \
     .value = "N", .fallback = "4096", .maximum = 16384,                                                     \
     .help = "The most calls that the node computes at once; the node before it takes the rest"}
// clang-format on

static inline struct node_settings node_settings_of(const struct node_options *options)
{
    return (struct node_settings){options->address, options->routes.words, options->routes.count,
                                  options->store_bytes, options->most_computations};
}

#endif
