/* Simulates a pendulum, and asks the controller in a .hlite file for each torque. */
#include <hlite.h>
#include <math.h>
#include <stdio.h>

enum { kHorizon = 40, kSteps = 200 };

static void list(const char* role, const hlite_array* array) {
  fprintf(stderr, "%s %s: %s, %zu bytes\n", role, array->name, array->type, array->bytes);
}

int main(int argc, char** argv) {
  hlite_model* model;
  const hlite_options options = {.threads = 1};
  if (hlite_open(argc > 1 ? argv[1] : "controller.hlite", &options, &model) != HLITE_OK) {
    fprintf(stderr, "%s\n", hlite_message());
    return 1;
  }
  for (size_t i = 0; i < hlite_input_count(model); ++i) list("takes", hlite_input(model, 0, i));
  for (size_t i = 0; i < hlite_output_count(model); ++i) list("gives", hlite_output(model, 0, i));

  /* `torques` is both an input and an output, so each call starts from the last one's plan. */
  float torques[kHorizon] = {0}, state[2] = {0.1f, 0}, torque;
  const hlite_source inputs[] = {{torques, sizeof torques}, {state, sizeof state}};
  const hlite_target outputs[] = {{&torque, sizeof torque}, {torques, sizeof torques}};

  hlite_status status = HLITE_OK;
  for (int step = 0; step < kSteps; ++step) {
    status = hlite_run(model, 0, inputs, 2, outputs, 2);
    if (status != HLITE_OK) {
      fprintf(stderr, "%s\n", hlite_message());
      break;
    }
    printf("%.9g %.9g %.9g\n", state[0], state[1], torque);
    state[1] += 0.05f * (torque - 9.81f * sinf(state[0]) - 0.1f * state[1]);
    state[0] += 0.05f * state[1];
  }
  hlite_close(model);
  return status != HLITE_OK;
}
