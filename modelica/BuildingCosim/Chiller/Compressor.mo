within BuildingCosim.Chiller;
model Compressor "The refrigerant cycle of a variable-speed centrifugal chiller, by its performance curves"
  extends Machine;
  input Real Q_demand(unit = "W") "Cooling asked for";
  input Real T_leaving(unit = "K") "Chilled water leaving the evaporator";
  input Real T_entering(unit = "K") "Water entering the condenser";
  Real Q_available(unit = "W") "Capacity at these temperatures";
  Real Q_flow(unit = "W") "Cooling given";
  Real part_load(unit = "1") "Cooling over the capacity at hand";
  Real running(unit = "1") "Share of the time that the chiller runs";
  Real cop(unit = "1") "COP while it runs";
  Real P(unit = "W") "Electric power";
protected
  // Outside their range the fits give nonsense, such as a negative COP.
  Real x(unit = "degC") = clamp(T_leaving - zero_celsius, evaporator_range[1], evaporator_range[2]);
  Real y(unit = "degC") = clamp(T_entering - zero_celsius, condenser_range[1], condenser_range[2]);
  Real load(unit = "1") = max(part_load, part_load_range[1]) "Part-load ratio while it runs";
initial equation
  assert(capacity > 0, getInstanceName() + ": capacity must be above zero");
  assert(reference_cop > 0, getInstanceName() + ": reference_cop must be above zero");
  assert(part_load_range[1] > 0, getInstanceName() + ": part_load_range[1] must be above zero");
  assert(part_load_range[1] <= part_load_range[2],
    getInstanceName() + ": part_load_range[1] must not exceed part_load_range[2]");
  assert(evaporator_range[1] <= evaporator_range[2],
    getInstanceName() + ": evaporator_range[1] must not exceed evaporator_range[2]");
  assert(condenser_range[1] <= condenser_range[2],
    getInstanceName() + ": condenser_range[1] must not exceed condenser_range[2]");
  for i in 1:2 loop
    assert(part_load_curve * {1, part_load_range[i], part_load_range[i] ^ 2} > 0,
      getInstanceName() + ": part_load_curve must be above zero at the ends of part_load_range");
    for j in 1:2 loop
      assert(biquadratic(capacity_curve, evaporator_range[i], condenser_range[j]) > 0,
        getInstanceName() + ": capacity_curve must be above zero at the ends of evaporator_range and condenser_range");
      assert(biquadratic(temperature_curve, evaporator_range[i], condenser_range[j]) > 0,
        getInstanceName() + ": temperature_curve must be above zero at the ends of evaporator_range and condenser_range");
    end for;
  end for;
equation
  Q_available = capacity * biquadratic(capacity_curve, x, y);
  part_load = clamp(Q_demand / Q_available, 0, part_load_range[2]);
  Q_flow = part_load * Q_available;
  running = part_load / load;
  cop = reference_cop * load / (biquadratic(temperature_curve, x, y)
    * (part_load_curve[1] + load * (part_load_curve[2] + load * part_load_curve[3])));
  P = Q_flow / cop;
end Compressor;
