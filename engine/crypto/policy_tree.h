/* A parsed policy. */
#ifndef ENGINE_CRYPTO_POLICY_TREE_H
#define ENGINE_CRYPTO_POLICY_TREE_H

#include <spate.h>

#include "engine/crypto/policy.h"

struct policy_node {
    enum {
        POLICY_ATTRIBUTE,
        POLICY_AND,
        POLICY_OR
    } kind;
    uint32_t leaf;
    const struct policy_node *left, *right;
};

/* It borrows the text. */
struct policy_tree {
    const struct policy_node *root;
    spate_string leaves[POLICY_MAX_LEAVES]; /* as they are written */
    uint32_t leaf_count;
    struct policy_node nodes[2 * POLICY_MAX_LEAVES];
    uint32_t node_count;
};

int policy_parse(const char *text, struct policy_tree *tree, struct error *error) MUST_CHECK;

/* `is_held` is by leaf. */
bool policy_node_holds(const struct policy_node *node, const bool *is_held);

#endif
