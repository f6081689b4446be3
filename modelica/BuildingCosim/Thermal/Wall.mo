within BuildingCosim.Thermal;
model Wall "A wall, roof or floor of layers, listed from the outside, each with one temperature at its middle"
  parameter Integer layers(min = 1) "Number of layers that store heat; slice a thick one to resolve it";
  parameter Real area(unit = "m2", min = 0) "Area";
  parameter Real resistance[layers](each unit = "m2.K/W") "Thickness over conductivity";
  parameter Real capacity[layers](each unit = "J/(m2.K)") "Thickness times density times specific heat";
  parameter Real gap[layers + 1](each unit = "m2.K/W") = zeros(layers + 1)
    "What stores no heat (film, insulation, carpet) outside each layer, and lastly inside the last";
  parameter Real T_start(unit = "K") = 293.15 "Temperature at the start";
  final parameter Real inner_resistance(unit = "m2.K/W") = resistance[layers] / 2 + gap[layers + 1]
    "From the port `inside` to the inner surface: give it to the Room";
  final parameter Real G[layers](each unit = "W/K") = {
    area / (gap[i] + resistance[i] / 2 + (if i > 1 then resistance[max(i - 1, 1)] / 2 else 0)) for i in 1:layers}
    "Conductance to each layer from outside it";
  final parameter Real C[layers](each unit = "J/K") = area * capacity "Heat capacity of each layer";
  HeatPort outside "Beyond the first gap";
  HeatPort inside "The middle of the last layer";
  Real T[layers](each unit = "K", each start = T_start, each fixed = true, each nominal = 300,
    each stateSelect = StateSelect.always) "Temperature of each layer";
  Real stored_heat(unit = "J") = sum(C[i] * (T[i] - zero_celsius) for i in 1:layers) "Above 0 degC";
protected
  parameter Real per_capacity[layers] = {1 / C[i] for i in 1:layers} "Generated code checks every division, which is slow";
  Real outer_neighbour[layers](each unit = "K") = cat(1, {outside.T}, T[1:layers - 1]);
initial equation
  assert(area > 0, getInstanceName() + ": area must be above zero");
  for i in 1:layers loop
    assert(capacity[i] > 0, getInstanceName() + ": each capacity must be above zero");
    assert(resistance[i] >= 0 and gap[i] >= 0 and gap[i + 1] >= 0, getInstanceName() + ": no resistance or gap may be negative");
  end for;
equation
  for i in 1:layers - 1 loop
    der(T[i]) = per_capacity[i] * (G[i] * (outer_neighbour[i] - T[i]) + G[i + 1] * (T[i + 1] - T[i]));
  end for;
  der(T[layers]) = per_capacity[layers] * (G[layers] * (outer_neighbour[layers] - T[layers]) + inside.Q_flow);
  outside.Q_flow = G[1] * (outside.T - T[1]);
  inside.T = T[layers];
end Wall;
