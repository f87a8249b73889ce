/* The ciphers of private streams. docs/formats.md has the layouts.
 *
 * Both give the same bytes for the same input, so that segments made at different times fit together. */
#ifndef ENGINE_NAMED_SECRECY_H
#define ENGINE_NAMED_SECRECY_H

#include "engine/crypto/aead.h"
#include "engine/ndn/packet.h"

enum {
    STREAM_KEY_ID_BYTES = 16, /* hexadecimal digits */
    STREAM_MAX_READERS = 1024,
    STREAM_MAX_PUBLIC = 256,
};

/* Who may have what of a private stream. */
struct stream_policy {
    char key_id[STREAM_KEY_ID_BYTES + 1]; /* random, and new whenever the rest changes */
    struct ndn_key *readers;
    size_t reader_count; /* 0 if the stream is not private */
    char **functions;    /* the public ones */
    size_t function_count;
};

struct json_t;
struct json_t *stream_policy_json(const struct stream_policy *policy);
bool stream_policy_from_json(const struct json_t *json, struct stream_policy *policy) MUST_CHECK;
void stream_policy_fini(struct stream_policy *policy); /* also after a failure of the above */
bool stream_policy_has_reader(const struct stream_policy *policy, const struct ndn_key *key);
bool stream_policy_has_function(const struct stream_policy *policy, const char *name);

/* What a reader is handed. */
struct grant {
    uint8_t key[AEAD_KEY_BYTES];
    struct stream_policy policy;
};

void grant_append(struct buffer *text, const struct grant *grant);
bool grant_parse(spate_string text,
                 struct grant *grant) MUST_CHECK; /* release it with grant_fini either way */
void grant_fini(struct grant *grant);

/* `stream` is its NDN name. */
void element_seal(const struct grant *grant, spate_string stream, uint64_t number, spate_string plain,
                  struct buffer *sealed);
bool element_open(const uint8_t key[AEAD_KEY_BYTES], spate_string stream, uint64_t number,
                  spate_string sealed, struct buffer *plain) MUST_CHECK;

/* Appends the name under which the key of a sealed element is asked for, or returns false. */
bool element_key_name(spate_string stream, spate_string sealed, struct buffer *name) MUST_CHECK;

/* The parameters of a signed request: who asks, and the X25519 key that the answer is to be boxed for. */
struct asker {
    struct ndn_key key;
    uint8_t box_key[NDN_KEY_BYTES];
};

struct asker asker_of(const struct ndn_identity *identity);

/* False unless the Interest is signed by the key that its parameters name. */
bool asker_from_interest(const struct interest *interest, struct asker *asker) MUST_CHECK;

/* It fails if the asker's key is no point of the curve to speak of. */
bool box_seal(const struct ndn_identity *sender, const struct asker *asker, spate_string name,
              spate_string plain, struct buffer *box) MUST_CHECK;
bool box_open(const struct ndn_identity *recipient, spate_string box, struct buffer *plain) MUST_CHECK;

#endif
