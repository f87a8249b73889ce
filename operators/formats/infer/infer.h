/* Suggests the options that read a file, from a sample of it. */
#ifndef OPERATORS_FORMATS_INFER_INFER_H
#define OPERATORS_FORMATS_INFER_INFER_H

#include "engine/base/error.h"
#include "engine/base/memory.h"
#include "operators/formats/format.h"

enum {
    INFER_UNDECIDED = -1
};

/* The start of a file, as UTF-8. */
struct sample {
    spate_string text;
    bool is_whole;
};

struct inference {
    /* Set `format`, `delimiter`, `decimal` and `time_format` as far as the user has. The rest is filled in.
     */
    struct format_options options;
    int header; /* true, false or INFER_UNDECIDED, which `options.format` may be too */

    uint64_t rows;      /* of the sample, that these options read */
    const char **notes; /* what a person should know or settle */
    size_t note_count;
    struct arena arena;
};

/* End with inference_fini, also after a failure. */
int infer_options(struct inference *inference, struct sample sample, struct error *error) MUST_CHECK;
void inference_fini(struct inference *inference);

#endif
