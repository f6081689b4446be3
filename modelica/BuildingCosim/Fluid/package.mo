within BuildingCosim;
package Fluid "Streams of water and air that flow one way, at constant specific heat; temperatures are in kelvin"
  annotation(Documentation(info = "<html><p>Connect an Outlet to an Inlet; a pump or valve sets the flow, and no pressure is solved for. Needs Thermal.</p></html>"));
end Fluid;
