/* The type of an encrypted field. Its column holds bytes; docs/confidentiality.md has the schemes. */
#ifndef ENGINE_CRYPTO_SEAL_H
#define ENGINE_CRYPTO_SEAL_H

#include <spate.h>
#include <string.h>

#include "engine/base/error.h"

/* The numbers are stored. */
enum scheme {
    SCHEME_RND = 0,
    SCHEME_DET = 1,
    SCHEME_OPE = 2,
    SCHEME_HOM = 3,
    SCHEME_PAILLIER = 4,
    SCHEME_COUNT
};

#define SCHEME_CHOICES "rnd|det|ope|hom|paillier"

/* Every stream of sealed rows has this int, which stands for their provider, stream and policy version. */
#define ORIGIN_FIELD "sealed_by"

enum seal_form {
    SEAL_VALUE,   /* one value or, under hom and paillier, a sum */
    SEAL_AVERAGE, /* a sum, which opens as a float: divided by the number of values in it */
    SEAL_ORIGIN,  /* no ciphertext but an origin, so the other members mean nothing */
};

struct spate_seal {
    enum seal_form form;
    enum scheme scheme;
    spate_type type;    /* of the plaintext */
    uint32_t decimals;  /* of a float under hom or paillier, where the plan knows them */
    const char *field;  /* its name at the provider */
    const char *domain; /* NULL where the plan does not know it, as in a sealed file */
    /* With a `domain`: the provider's key file if its keys come from that, or NULL if from a shared `secret`.
     */
    const char *key_path;
    /* Where inputs were merged whose providers have other names for the field: the next, or NULL. */
    const struct spate_seal *alternative;
};

extern const struct spate_seal origin_seal;

static inline bool field_is_origin(const spate_field *field)
{
    return field->seal && field->seal->form == SEAL_ORIGIN;
}

static inline bool field_is_encrypted(const spate_field *field)
{
    return field->seal && field->seal->form != SEAL_ORIGIN;
}

/* In a column of origins, which mostly repeat: whether this row has one that the row before has not. */
static inline bool origin_is_new_at(const spate_column *origins, uint32_t row)
{
    return !spate_column_is_null(origins, row) && (row == 0 || origins->ints[row] != origins->ints[row - 1] ||
                                                   spate_column_is_null(origins, row - 1));
}

static inline bool schema_has_seals(const spate_schema *schema)
{
    for (uint32_t i = 0; i < schema->count; i++) {
        if (schema->fields[i].seal)
            return true;
    }
    return false;
}

/* Of two with a `domain`. Two `secret` files may be copies of one, which only their punctuations can show. */
static inline bool seals_may_share_secret(const struct spate_seal *one, const struct spate_seal *other)
{
    return one->key_path && other->key_path ? strcmp(one->key_path, other->key_path) == 0
                                            : one->key_path == other->key_path;
}

static inline bool scheme_adds(enum scheme scheme)
{
    return scheme == SCHEME_HOM || scheme == SCHEME_PAILLIER;
}

/* Their keys are fresh at every start of a task, which cannot know which ids it has used. The others' last.
 */
static inline bool scheme_uses_row_ids(enum scheme scheme)
{
    return scheme == SCHEME_RND || scheme == SCHEME_HOM;
}

static inline bool scheme_keeps_equality(enum scheme scheme)
{
    return scheme == SCHEME_DET || scheme == SCHEME_OPE;
}

const char *scheme_name(enum scheme scheme);
bool scheme_from_name(const char *name, enum scheme *scheme);

/* Completes "it reveals ...". */
const char *scheme_leakage(enum scheme scheme);
bool scheme_takes(enum scheme scheme, spate_type type);

/* As users write it: "int" or "hom(int)". */
struct type_text {
    char text[32];
};

struct type_text field_type_text(const spate_field *field);

/* Says why `action` cannot take the field, and what a scheme that could would reveal; SCHEME_COUNT if none
 * could. */
void seal_explain_refusal(const char *action, const spate_field *field, enum scheme able,
                          struct error *error);

/* Whether their values can share a column. */
bool field_types_equal(const spate_field *one, const spate_field *other);

#endif
