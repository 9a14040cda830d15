/* Since 1.1. For programs that link the core: a clustering as one HTML page that needs no other
 * file. See docs/command.md. */
#ifndef TENON_PICTURES_H
#define TENON_PICTURES_H

#include "tenon/rows.h"

/* Filled by the caller, and not kept. */
typedef struct tenon_cluster_page {
  size_t size;
  const tenon_rows* points; /* their name is the title; only a sample of them is read */
  const int32_t* labels;    /* [rows], in the host's memory */
  int64_t clusters;
  tenon_metric metric;
  /* Optional: a JSON object with any keys of `tenon cluster --json`, for the scores and curves. */
  const char* summary;
} tenon_cluster_page;

/* A reporter draws it: see report.h. The text is UTF-8, and lasts until the calling thread's next
 * such call. */
TENON_API tenon_status tenon_cluster_draw(tenon_context* context, tenon_device* device,
                                          const tenon_cluster_page* page, const char** html);

#endif
