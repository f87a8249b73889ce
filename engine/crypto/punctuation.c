#include "engine/crypto/punctuation.h"

#include <inttypes.h>
#include <stdio.h>

#include "engine/base/protobuf.h"
#include "engine/crypto/cipher.h"

static bool field_is_sound(const Spate__Punctuation *content, const Spate__Punctuation__Field *field)
{
    return field->scheme < SCHEME_COUNT && field->type <= SPATE_JSON &&
           scheme_takes((enum scheme)field->scheme, (spate_type)field->type) &&
           field->decimals <= CIPHER_MAX_DECIMALS && field->lock < content->n_locks && field->key_id != 0;
}

int64_t punctuation_origin(const Spate__Punctuation *content, const uint8_t signer[SIGNER_BYTES])
{
    /* A run that has no board of earlier ones numbers its versions from 1 again, perhaps with other keys. */
    uint64_t lasting_keys = 0;
    for (size_t i = 0; i < content->n_fields; i++)
        lasting_keys +=
            scheme_uses_row_ids((enum scheme)content->fields[i]->scheme) ? 0 : content->fields[i]->key_id;
    char version[48];
    snprintf(version, sizeof version, "%u/%" PRIx64, content->version, lasting_keys);
    const char *labels[] = {"origin", content->provider, content->stream, version};
    uint64_t origin;
    derive_secret(spate_bytes(signer, SIGNER_BYTES), labels, COUNT_OF(labels), (uint8_t *)&origin,
                  sizeof origin);
    return (int64_t)(origin >> 1);
}

int punctuation_open(spate_string packed, struct punctuation *punctuation, struct error *error)
{
    Spate__Punctuation *content =
        (Spate__Punctuation *)open_signed(packed, &spate__punctuation__descriptor, punctuation->signer);
    punctuation->content = content;
    punctuation->packed = packed;
    if (!content)
        return error_set(error, ERROR_INVALID,
                         "a security punctuation was forged or altered: its signature fails");
    for (size_t i = 0; i < content->n_fields; i++) {
        if (field_is_sound(content, content->fields[i]))
            continue;
        error_format(error, ERROR_INVALID, "a security punctuation has a field '%.100s' of an unknown kind",
                     content->fields[i]->name);
        punctuation_fini(punctuation);
        return ERROR_INVALID;
    }
    punctuation->origin = punctuation_origin(content, punctuation->signer);
    return 0;
}

bool punctuation_claims_origin(spate_string packed, int64_t origin)
{
    Spate__Signed *envelope = spate__signed__unpack(NULL, packed.size, (const uint8_t *)packed.data);
    Spate__Punctuation *content =
        envelope && envelope->signer.len == SIGNER_BYTES
            ? spate__punctuation__unpack(NULL, envelope->content.len, envelope->content.data)
            : NULL;
    bool claims_it = content && punctuation_origin(content, envelope->signer.data) == origin;
    protobuf_free(content);
    protobuf_free(envelope);
    return claims_it;
}

void punctuation_fini(struct punctuation *punctuation)
{
    if (punctuation->content)
        spate__punctuation__free_unpacked(punctuation->content, NULL);
    punctuation->content = NULL;
}

bool punctuations_share_stream(const struct punctuation *one, const struct punctuation *other)
{
    return memcmp(one->signer, other->signer, SIGNER_BYTES) == 0 &&
           strcmp(one->content->stream, other->content->stream) == 0;
}

const Spate__Punctuation__Field *punctuation_field(const struct punctuation *punctuation, const char *name)
{
    for (size_t i = 0; i < punctuation->content->n_fields; i++) {
        if (strcmp(punctuation->content->fields[i]->name, name) == 0)
            return punctuation->content->fields[i];
    }
    return NULL;
}
