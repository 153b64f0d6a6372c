// One time step of a recurrent layer, in f32. LANES threads share each unit of each sequence.
// Slots: the inputs times W as [step, batch, direction, gate, unit], R, B, and the state.
//
// The state is the output too. It is a row of layers of [direction, batch, unit]: an LSTM's cells or
// what a GRU's reset gate lets through, and then the hidden values before each step and after the last.

PARAMETERS(RecurParameters)

#define KIND MODE(0)
#define LANES MODE(1)
#define FIRST_GATE (KIND == kUnitGruReset ? 1 : 0)
#define LAST_GATE (KIND == kUnitRnn ? 0 : KIND == kUnitLstm ? 3 : KIND == kUnitGruReset ? 1 : 2)
#define EACH_GATE                                           \
  UNROLL for (int g = FIRST_GATE; g <= LAST_GATE; ++g) \
    if (KIND != kUnitGruUpdate || g != 1)

KERNEL_WITH_SHARED(T, partials, GROUP_SIZE) {
  int layer = p.directions * p.batch * p.hidden;
  int lane = LOCAL_ID % LANES, i = GROUP_ID * (GROUP_SIZE / LANES) + LOCAL_ID / LANES;
  int unit = Remainder(i, p.hidden), line = Quotient(min(i, layer - 1), p.hidden);
  int direction = Quotient(line, p.batch), before = (p.step + 1) * layer;
  int rows = p.gates * p.hidden;

  T past[4], given[4];
  EACH_GATE past[g] = ZERO;
  for (int k = lane; k < p.hidden; k += LANES) {
    EACH_GATE {
      T h = LOAD(3, (KIND == kUnitGruUpdate && g == 2 ? 0 : before) + line * p.hidden + k);
      past[g] += h * LOAD(1, (direction * rows + g * p.hidden + unit) * p.hidden + k);
    }
  }
  EACH_GATE {
    T sum = past[g];
    COMBINE(sum, true, LANES)
    past[g] = sum;
  }
  if (i >= layer || lane != 0) return;

  int time = direction == 1 || p.reverse != 0 ? p.steps - 1 - p.step : p.step;
  int first = ((time * p.batch + Remainder(line, p.batch)) * p.directions + direction) * rows;
  EACH_GATE {
    given[g] = LOAD(0, first + g * p.hidden + unit);
    if (TYPE(2) != 0) {
      given[g] += LOAD(2, 2 * direction * rows + g * p.hidden + unit);
      past[g] += LOAD(2, (2 * direction + 1) * rows + g * p.hidden + unit);
    }
  }
#define GATE(g) (given[g] + past[g])
  if (KIND == kUnitRnn) {
    STORE(before + layer + i, Tanh(GATE(0)));
  } else if (KIND == kUnitLstm) {
    T cell = SIGMOID(GATE(2)) * LOAD(3, i) + SIGMOID(GATE(0)) * Tanh(GATE(3));
    STORE(i, cell);
    STORE(before + layer + i, SIGMOID(GATE(1)) * Tanh(cell));
  } else if (KIND == kUnitGruReset) {
    STORE(i, SIGMOID(GATE(1)) * LOAD(3, before + i));
  } else {
    if (KIND == kUnitGru) past[2] *= SIGMOID(GATE(1));
    T kept = SIGMOID(GATE(0));
    STORE(before + layer + i, (ONE - kept) * Tanh(GATE(2)) + kept * LOAD(3, before + i));
  }
}
