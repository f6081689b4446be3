within BuildingCosim.Multizone;
partial model Interface "The signals of the office, the same at every fidelity"
  parameter Integer zones(min = 1, max = 50) = 5 "Number of zones into which the floor is divided";
  input Real airflow[zones](each unit = "1", each min = 0, each max = 1, each start = 0)
    "Supply air asked for, as a share of the zone's largest flow";
  input Real supply_temperature(unit = "degC", min = 5, max = 45, start = 14) "Air leaving the air handler";
  input Real occupancy(unit = "1", min = 0, max = 1, start = 0) "Share of the people present, with their lights and equipment";
  input Real extra_heat[zones](each unit = "W", each min = -5000, each max = 5000, each start = 0)
    "Further heat given to the zone's air";
  extends Weather;
  output Real zone_temperature[zones](each unit = "degC", each min = -100, each max = 200, each start = 22) "Zone air";
  output Real supply_flow(unit = "kg/s", min = 0, max = 100, start = 0) "Supply air to all zones";
  output Real mixed_air_temperature(unit = "degC", min = -100, max = 200, start = 22) "Return and outdoor air, before the coil";
  output Real fan_power(unit = "W", min = 0, max = 1e6, start = 0) "Electric power of the fan";
  output Real coil_power(unit = "W", min = -1e7, max = 1e7, start = 0) "Heat that the coil gives the air; negative when cooling";
  output Real electric_power(unit = "W", min = 0, max = 1e7, start = 0) "Fan, and the heat pump that serves the coil";
  output Real electric_energy(unit = "kW.h", min = 0, start = 0) "Electricity used since the start";
  output Real floor_area(unit = "m2", min = 0, start = 625) "Floor area of all zones";
  Real meter(unit = "J", start = 0, fixed = true, nominal = 3.6e8) "Electricity used since the start";
equation
  der(meter) = electric_power;
  electric_energy = meter / joules_per_kWh;
end Interface;
