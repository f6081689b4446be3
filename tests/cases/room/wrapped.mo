model wrapped "A room with a gas heater under proportional control, in the format of a test case"
  function crashAt "Stands for C code with a fault"
    input Real heat;
    output Real same;
  external "C" annotation(Include="static double crashAt(double heat) { if (heat == 1234.5) *(volatile int*)0 = 0; return heat; }");
  end crashAt;

  parameter Real conductance(unit="W/K") = 100;
  parameter Real capacity(unit="J/K") = 3.6e6;
  input Real oveHea_u(unit="W", min=0, max=4000) "Heat to the room";
  input Boolean oveHea_activate "Activation for the heat";
  input Real oveSet_u(unit="K", min=283.15, max=303.15) "Set point";
  input Boolean oveSet_activate "Activation for the set point";
  output Real oveSet_y(unit="K") = if oveSet_activate then oveSet_u else 295.15 "Set point";
  output Real oveHea_y(unit="W") = if oveHea_activate then oveHea_u else min(max(900*(oveSet_y - T), 0), 4000) "Heat to the room";
  output Real reaT_y(unit="K") = T "Room temperature";
  output Real reaCO2_y(unit="ppm") = 900 + 0*T "Carbon dioxide";
  output Real reaGas_y(unit="W") = crashAt(oveHea_y)/0.8 "Gas power";
  output Real reaFan_y(unit="W") = oveHea_y/10 "Fan power";
  Real T(unit="K", start=283.15, fixed=true);
equation
  capacity*der(T) = conductance*(278.15 - T) + oveHea_y;
  assert(T < 315, "The room is too hot");
end wrapped;
