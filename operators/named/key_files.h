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

/* So that one item may be written without brackets. */
uint32_t item_count(const spate_node *items);
const spate_node *item_at(const spate_node *items, uint32_t index);

#endif
