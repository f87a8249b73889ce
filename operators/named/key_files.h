/* Options that list files of public keys. The files go to the workers with the topology. */
#ifndef OPERATORS_NAMED_KEY_FILES_H
#define OPERATORS_NAMED_KEY_FILES_H

#include "engine/ndn/identity.h"

struct key_list {
    struct ndn_key *keys; /* they last as long as the options */
    size_t count;
};

/* The node is one path or a list of them, or NULL for no keys. */
int key_files_plan(spate_plan *plan, const spate_node *paths, size_t most, struct key_list *list) MUST_CHECK;

#endif
