/* Multiplies two matrices through libgpukit. Build it with: cc matmul.c $(pkg-config --cflags --libs gpukit) */
#include <gpukit.h>
#include <stdio.h>
#include <stdlib.h>

static void check(gpukit_status status) {
  if (status == GPUKIT_OK) return;
  fprintf(stderr, "%s\n", gpukit_message());
  exit(1);
}

static DLTensor matrix(float* values, int64_t* shape) {
  return (DLTensor){.data = values, .device = {kDLCPU, 0}, .ndim = 2, .dtype = {kDLFloat, 32, 1}, .shape = shape};
}

int main(int argc, char** argv) {
  float a_values[] = {1, 2, 3, 4, 5, 6};
  float b_values[] = {7, 8, 9, 10, 11, 12};
  float c_values[4];
  const DLTensor a = matrix(a_values, (int64_t[]){2, 3});
  const DLTensor b = matrix(b_values, (int64_t[]){3, 2});
  const DLTensor c = matrix(c_values, (int64_t[]){2, 2});

  gpukit_graph* graph = NULL;
  const gpukit_result* product = NULL;
  check(gpukit_create(&graph));
  check(gpukit_set(graph, (gpukit_option){"backend", argc > 1 ? argv[1] : "auto"}));
  check(gpukit_set_array(graph, "a", &a, NULL));
  check(gpukit_set_array(graph, "b", &b, NULL));
  check(gpukit_add_stage(graph, "c", "matmul", (const char*[]){"a", "b"}, 2, NULL, 0));
  check(gpukit_add_output(graph, "c", NULL, &product));
  check(gpukit_run(graph, -1));
  check(gpukit_store(graph, product, &c, NULL));
  gpukit_destroy(graph);

  printf("%g %g\n%g %g\n", c_values[0], c_values[1], c_values[2], c_values[3]);
  return 0;
}
