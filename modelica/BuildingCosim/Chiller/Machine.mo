within BuildingCosim.Chiller;
partial model Machine "A chiller's EnergyPlus Electric:EIR data; the defaults are those of the Carrier 19XR of 1,407 kW"
  parameter Real capacity(unit = "W", min = 1) = 1406.6e3 "Reference capacity";
  parameter Real reference_cop(unit = "1", min = 1) = 6.04 "COP at reference conditions";
  parameter Real capacity_curve[6] = {1.042261, 0.002644821, -0.001468026, 0.01366256, -0.0008302334, 0.001573579}
    "CAPFT: terms 1, x, x^2, y, y^2, xy of leaving chilled water x and entering condenser water y, in degC";
  parameter Real temperature_curve[6] = {1.02634, -0.01612819, -0.001092591, -0.01784393, 0.0007961842, -9.586049e-05}
    "EIRFT: the same terms";
  parameter Real part_load_curve[3] = {0.118888, 0.6723542, 0.2068754} "EIRFPLR: terms 1, x, x^2 of the part-load ratio";
  parameter Real part_load_range[2](each unit = "1") = {0.2, 1.04} "Below it the chiller cycles; its top is the limit";
  parameter Real evaporator_range[2](each unit = "degC") = {4.44, 10} "Where the curves hold";
  parameter Real condenser_range[2](each unit = "degC") = {12.78, 32.22} "Where the curves hold";
end Machine;
