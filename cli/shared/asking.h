/* What the commands that ask a node have in common. */
#ifndef CLI_SHARED_ASKING_H
#define CLI_SHARED_ASKING_H

#include "cli/command.h"
#include "engine/base/clock.h"
#include "engine/named/consumer.h"

/* It comes first in a command's options. */
struct asking_options {
    const char *address;
    const char *identity_path;
    struct word_list trusted_paths;
    int64_t timeout_ns;
};

// clang-format off
#define ASKING_FLAGS                                                                                         \
    {.name = "ndn", .type = FLAG_TEXT, .offset = offsetof(struct asking_options, address),                   \
     .value = "HOST:PORT", .required = true, .help = "The face of any node"},                                \
    {.name = "identity", .type = FLAG_TEXT, .offset = offsetof(struct asking_options, identity_path),        \
     .value = "FILE", .help = "A reader's key from `spate keys identity`, for private streams"},             \
    {.name = "trust", .type = FLAG_LIST, .offset = offsetof(struct asking_options, trusted_paths),           \
     .value = "FILE", .help = "Take only answers signed under this cluster.pub or node.pub; may be repeated"}, \
    {.name = "timeout", .type = FLAG_DURATION, .offset = offsetof(struct asking_options, timeout_ns),        \
     .value = "DURATION", .fallback = "1m", .minimum = MILLISECOND_NS, .maximum = SECOND_NS * 86400 * 365,   \
     .help = "How long to wait for an answer"}
// clang-format on

struct asking {
    struct consumer consumer;
    struct ndn_identity identity;
    struct ndn_key *trusted;
    int64_t timeout_ns;
};

/* Release it also after a failure. */
int asking_init(struct asking *asking, const struct asking_options *options, struct error *error) MUST_CHECK;
void asking_fini(struct asking *asking);

/* Prints what one name holds. Of a manifest that is its JSON. */
int asking_print(struct asking *asking, spate_string name, struct error *error) MUST_CHECK;

/* Puts a refusal into words, and gives the exit status. */
int asking_explain(const struct asking *asking, const struct answer *answer, struct error *error) MUST_CHECK;

#endif
