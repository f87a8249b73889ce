/* FABEO (Riepel and Wee, ePrint 2022/1415, figure 1) as a key encapsulation. docs/cryptography.md gives the
 * scheme and the layouts. */
#include "engine/crypto/abe.h"

#include <openssl/crypto.h>

#include "engine/base/memory.h"
#include "engine/crypto/aead.h"
#include "engine/crypto/bls12_381/curve.h"
#include "engine/crypto/keys.h"
#include "engine/crypto/policy_tree.h"

#define HASH_TAG "SPATE-V01-CS01-with-BLS12381G1_XMD:SHA-256_SSWU_RO_"

enum {
    KEY_HEAD_BYTES = G1_BYTES + G2_BYTES
};

/* No attribute is empty, so this base is none of theirs. */
static struct point share_base(void)
{
    return point_hash(HASH_TAG, spate_text(""));
}

static struct point scaled(enum group group, struct point point, const struct scalar *scalar)
{
    return point_multiply(group, &point, scalar);
}

static struct point sum_of(struct point one, struct point other)
{
    return point_add(GROUP_1, &one, &other);
}

static void append_point(struct buffer *bytes, enum group group, struct point point)
{
    size_t size = group == GROUP_1 ? G1_BYTES : G2_BYTES;
    point_encode(group, &point, (uint8_t *)buffer_reserve(bytes, size));
    bytes->size += size;
}

void abe_setup(struct buffer *master_key, struct buffer *public_key)
{
    field_set_up();
    struct scalar secret = scalar_random();
    struct pairing_term term = {scaled(GROUP_1, point_generator(GROUP_1), &secret), point_generator(GROUP_2)};
    append_point(master_key, GROUP_1, term.first);
    fp12 target = pairing_product(&term, 1);
    fp12_to_bytes((uint8_t *)buffer_reserve(public_key, FP12_BYTES), &target);
    public_key->size += FP12_BYTES;
    OPENSSL_cleanse(&secret, sizeof secret);
    OPENSSL_cleanse(&term, sizeof term);
}

int abe_issue(spate_string master_key, const char *const *attributes, size_t count, struct buffer *key,
              struct error *error)
{
    field_set_up();
    if (count == 0 || count > KEY_MAX_ATTRIBUTES)
        return error_set(error, ERROR_INVALID, "a key has 1 to %d attributes", KEY_MAX_ATTRIBUTES);
    for (size_t i = 0; i < count; i++) {
        if (attribute_check(attributes[i], error) != 0)
            return ERROR_INVALID;
    }
    struct point master;
    if (master_key.size != G1_BYTES || !point_decode(GROUP_1, (const uint8_t *)master_key.data, &master))
        return error_set(error, ERROR_INVALID, "the authority's key is damaged");
    /* It binds the key's parts to each other, so that those of two keys do not combine. */
    struct scalar binder = scalar_random();
    buffer_reserve(key, KEY_HEAD_BYTES +
                            count * (1 + ATTRIBUTE_MAX_BYTES + G1_BYTES)); /* growing would leave copies */
    append_point(key, GROUP_1, sum_of(master, scaled(GROUP_1, share_base(), &binder)));
    append_point(key, GROUP_2, scaled(GROUP_2, point_generator(GROUP_2), &binder));
    for (size_t i = 0; i < count; i++) {
        buffer_append_byte(key, (char)strlen(attributes[i]));
        buffer_append_text(key, attributes[i]);
        append_point(key, GROUP_1, scaled(GROUP_1, point_hash(HASH_TAG, spate_text(attributes[i])), &binder));
    }
    OPENSSL_cleanse(&binder, sizeof binder);
    OPENSSL_cleanse(&master, sizeof master);
    return 0;
}

/* The uses of one attribute get different randomness, by turn. */
struct layout {
    struct policy_tree tree;
    uint32_t turns[POLICY_MAX_LEAVES]; /* by leaf: how often its attribute has come before */
    size_t turn_count;
    size_t leaves_at, size; /* of the encapsulation */
};

static int lay_out(const char *policy, struct layout *layout, struct error *error)
{
    const struct policy_tree *tree = &layout->tree;
    if (policy_parse(policy, &layout->tree, error) != 0)
        return ERROR_INVALID;
    layout->turn_count = 0;
    for (uint32_t leaf = 0; leaf < tree->leaf_count; leaf++) {
        layout->turns[leaf] = 0;
        for (uint32_t earlier = 0; earlier < leaf; earlier++)
            layout->turns[leaf] += spate_string_equals(tree->leaves[earlier], tree->leaves[leaf]);
        layout->turn_count = MAX_OF(layout->turn_count, layout->turns[leaf] + 1);
    }
    layout->leaves_at = (1 + layout->turn_count) * G2_BYTES;
    layout->size = layout->leaves_at + (size_t)tree->leaf_count * G1_BYTES;
    return 0;
}

/* The shares of any leaves that just satisfy a node add up to its value. */
static void share(const struct policy_node *node, const struct scalar *value, struct scalar *shares)
{
    if (node->kind == POLICY_ATTRIBUTE) {
        shares[node->leaf] = *value;
        return;
    }
    struct scalar parts[2] = {*value, *value};
    if (node->kind == POLICY_AND) {
        parts[0] = scalar_random();
        parts[1] = scalar_subtract(value, &parts[0]);
    }
    share(node->left, &parts[0], shares);
    share(node->right, &parts[1], shares);
    OPENSSL_cleanse(parts, sizeof parts);
}

/* Wipes `target`. */
static void derive_wrapping_key(fp12 *target, const char *policy, uint8_t key[AEAD_KEY_BYTES])
{
    uint8_t bytes[FP12_BYTES];
    fp12_to_bytes(bytes, target);
    derive_secret(spate_bytes(bytes, sizeof bytes), (const char *[]){"abe", policy}, 2, key, AEAD_KEY_BYTES);
    OPENSSL_cleanse(bytes, sizeof bytes);
    OPENSSL_cleanse(target, sizeof *target);
}

static fp12 encapsulate(const struct layout *layout, const fp12 *public_key, struct buffer *ciphertext)
{
    struct {
        struct scalar exponent, shares[POLICY_MAX_LEAVES], turns[POLICY_MAX_LEAVES];
    } secrets = {.exponent = scalar_random()};
    share(layout->tree.root, &secrets.exponent, secrets.shares);
    append_point(ciphertext, GROUP_2, scaled(GROUP_2, point_generator(GROUP_2), &secrets.exponent));
    for (size_t turn = 0; turn < layout->turn_count; turn++) {
        secrets.turns[turn] = scalar_random();
        append_point(ciphertext, GROUP_2, scaled(GROUP_2, point_generator(GROUP_2), &secrets.turns[turn]));
    }
    struct point base = share_base();
    for (uint32_t leaf = 0; leaf < layout->tree.leaf_count; leaf++) {
        struct point mask = scaled(GROUP_1, point_hash(HASH_TAG, layout->tree.leaves[leaf]),
                                   &secrets.turns[layout->turns[leaf]]);
        append_point(ciphertext, GROUP_1, sum_of(scaled(GROUP_1, base, &secrets.shares[leaf]), mask));
    }
    fp12 target = target_power(public_key, &secrets.exponent);
    OPENSSL_cleanse(&secrets, sizeof secrets);
    return target;
}

int abe_encrypt(spate_string public_key, const char *policy, spate_string secret, struct buffer *ciphertext,
                struct error *error)
{
    field_set_up();
    struct layout layout;
    fp12 base;
    if (lay_out(policy, &layout, error) != 0)
        return ERROR_INVALID;
    if (public_key.size != FP12_BYTES || !target_decode((const uint8_t *)public_key.data, &base))
        return error_set(error, ERROR_INVALID, "the authority's public key is damaged");
    const char *start = buffer_reserve(ciphertext, layout.size + secret.size + AEAD_OVERHEAD_BYTES);
    fp12 target = encapsulate(&layout, &base, ciphertext);
    uint8_t key[AEAD_KEY_BYTES];
    derive_wrapping_key(&target, policy, key);
    aead_seal(key, spate_bytes(start, layout.size), secret, ciphertext);
    OPENSSL_cleanse(key, sizeof key);
    return 0;
}

/* Finds the key's point for each leaf. False if the key is malformed. */
static bool match_attributes(spate_string key, const struct policy_tree *tree, const uint8_t **points,
                             bool *is_held)
{
    const uint8_t *bytes = (const uint8_t *)key.data;
    size_t at = KEY_HEAD_BYTES;
    for (; at < key.size && key.size - at >= (size_t)1 + bytes[at] + G1_BYTES;
         at += 1 + bytes[at] + G1_BYTES) {
        for (uint32_t leaf = 0; leaf < tree->leaf_count; leaf++) {
            if (spate_string_equals(tree->leaves[leaf], spate_bytes(bytes + at + 1, bytes[at]))) {
                points[leaf] = bytes + at + 1 + bytes[at];
                is_held[leaf] = true;
            }
        }
    }
    return at == key.size;
}

static void choose_leaves(const struct policy_node *node, const bool *is_held, bool *is_chosen)
{
    if (node->kind == POLICY_ATTRIBUTE) {
        is_chosen[node->leaf] = true;
        return;
    }
    bool takes_left = policy_node_holds(node->left, is_held);
    if (takes_left)
        choose_leaves(node->left, is_held, is_chosen);
    if (node->kind == POLICY_AND || !takes_left)
        choose_leaves(node->right, is_held, is_chosen);
}

static bool add_decoded(struct point *sum, const uint8_t *bytes)
{
    struct point point;
    bool is_valid = point_decode(GROUP_1, bytes, &point);
    *sum = sum_of(*sum, point);
    OPENSSL_cleanse(&point, sizeof point);
    return is_valid;
}

static bool decapsulate(const struct layout *layout, const uint8_t *key, const uint8_t *const *points,
                        const bool *is_chosen, const uint8_t *ciphertext, fp12 *target)
{
    size_t count = 2 + layout->turn_count;
    struct pairing_term *terms = memory_new(count, sizeof *terms), *of_turns = terms + 2;
    for (size_t i = 0; i < count; i++)
        terms[i].first = point_identity();
    bool is_valid = add_decoded(&terms[0].first, key) &&
                    point_decode(GROUP_2, ciphertext, &terms[0].second) &&
                    point_decode(GROUP_2, key + G1_BYTES, &terms[1].second);
    for (size_t turn = 0; is_valid && turn < layout->turn_count; turn++)
        is_valid = point_decode(GROUP_2, ciphertext + (1 + turn) * G2_BYTES, &of_turns[turn].second);
    for (size_t leaf = 0; is_valid && leaf < layout->tree.leaf_count; leaf++) {
        is_valid = !is_chosen[leaf] ||
                   (add_decoded(&terms[1].first, ciphertext + layout->leaves_at + leaf * G1_BYTES) &&
                    add_decoded(&of_turns[layout->turns[leaf]].first, points[leaf]));
    }
    terms[1].first = point_negate(&terms[1].first);
    if (is_valid)
        *target = pairing_product(terms, count);
    OPENSSL_cleanse(terms, count * sizeof *terms);
    free(terms);
    return is_valid;
}

enum abe_outcome abe_decrypt(spate_string key, const char *policy, spate_string ciphertext,
                             struct buffer *secret)
{
    field_set_up();
    struct layout layout;
    const uint8_t *points[POLICY_MAX_LEAVES] = {0};
    bool is_held[POLICY_MAX_LEAVES] = {0}, is_chosen[POLICY_MAX_LEAVES] = {0};
    if (lay_out(policy, &layout, NULL) != 0 || !match_attributes(key, &layout.tree, points, is_held))
        return ABE_DAMAGED;
    if (!policy_node_holds(layout.tree.root, is_held))
        return ABE_DENIED;
    choose_leaves(layout.tree.root, is_held, is_chosen);
    fp12 target;
    if (ciphertext.size < layout.size || !decapsulate(&layout, (const uint8_t *)key.data, points, is_chosen,
                                                      (const uint8_t *)ciphertext.data, &target))
        return ABE_DAMAGED;
    uint8_t wrapping_key[AEAD_KEY_BYTES];
    derive_wrapping_key(&target, policy, wrapping_key);
    bool is_opened =
        aead_open(wrapping_key, spate_bytes(ciphertext.data, layout.size),
                  spate_bytes(ciphertext.data + layout.size, ciphertext.size - layout.size), secret);
    OPENSSL_cleanse(wrapping_key, sizeof wrapping_key);
    return is_opened ? ABE_OPENED : ABE_DAMAGED;
}
